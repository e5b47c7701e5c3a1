"""A database, a worker and a clock in memory, so that a test chooses the order in which things happen."""

import random
from dataclasses import dataclass, fields, replace
from functools import lru_cache

from engine.core.definition.compiler import compile_published
from engine.core.definition.registry import Registry
from engine.core.definition.tool_calls import ToolCalls
from engine.core.scheduling.answers import Answer, answer_step
from engine.core.scheduling.outcomes import Failed, Paused, Postponed, Succeeded
from engine.core.scheduling.reruns import Rerun, cancel_tree
from engine.core.scheduling.safeguards import Requester
from engine.core.scheduling.scheduler import Scheduler
from engine.core.scheduling.step_state import StepState
from engine.core.scheduling.steps import RunState, StepData
from engine.core.scheduling.stored import Outdated, StepSource, StoredValue
from engine.core.scheduling.storing import mark_stored, update_summaries
from engine.core.scheduling.tree import Tree
from engine.core.states import ENDED, SETTLED, RunStatus
from engine.core.values import dump, load
from engine.runner.leased_run import LeasedRun
from engine.runner.tool_loop import Execution
from engine.tools.agent import Agent
from tests.engine.core.graphs import Dice, defers, roll

_OPERATOR = Requester(confirms_effects=True)
_FIELDS = [each.name for each in fields(StepData) if each.name != "state" and each.name[0] != "_"]


@dataclass
class Record:
    plan: object
    run: RunState
    revision: int
    database: "Simulation | None" = None
    """If it is set, a tree starts with no steps and no values, and reads them from here."""
    is_being_cancelled = False
    usage = None

    @property
    def status(self):
        return self.run.status

    def tree(self, steps):
        return Tree(self.plan, replace(self.run), map(_copy, steps))

    def partial_tree(self, steps):
        if self.database is None:
            return self.tree(steps)
        return Tree(self.plan, replace(self.run), (), Source(self), has_all_rows=False)


class Source(StepSource):
    def __init__(self, record):
        super().__init__()
        self.record = record

    def read_steps(self, names):
        stored = self._stored()
        for step in (_copy(stored[name]) for name in names if name in stored):
            for column in ("input", "output"):
                if text := getattr(step, column):
                    step.leave_stored(StoredValue(self, step.name, column, len(text)))
            step.state.unload_proposal(StoredValue(self, step.name, "notes", 1))
            yield step

    def read_value(self, step, column):
        stored = self._stored()
        if not step:
            return self.record.run.input
        return stored[step].state.encode() if column == "notes" else getattr(stored[step], column)

    def _stored(self):
        if self.record.revision != self.record.database.stored.revision:
            raise Outdated
        return self.record.database.steps


class ScarceRoom:
    """A worker's memory, which other runs fill and free at random."""

    def __init__(self, rng):
        self._rng = random.Random(str(rng.getstate()))

    def has_room(self, size):
        return self._rng.random() < 0.5

    def take(self, size):
        pass


class Simulation:
    """Every write and every call is checked against the delivery promise as it happens."""

    def __init__(self, rng, graph, given, *, partial=False):
        self.stored = Record(
            _plan(graph), RunState(id="run", input=dump(given)), 0, self if partial else None
        )
        self.room = ScarceRoom(rng) if partial else None
        self.memory_is_short = random.Random(0).choice if partial else lambda _: False
        self._turns = random.Random(1)
        self.rng, self.steps, self.calls, self.log = rng, {}, [], []
        self.now, self.due_at, self.leased, self.leased_run = 1.0, 0.0, False, None
        self._once_calls, self._results = set(), {}

    def tree(self):
        return self.stored.tree(self.steps.values())

    def defers(self, call):
        return defers(call.use.config, call.step, call.memo)

    def outcome_of(self, call):
        if self.defers(call):
            return Postponed(0.001, {"waited": True})
        attempt = 1 if call.fallback else call.attempts + 1
        kind, detail = roll(call.use.config, call.step, load(call.input), attempt, call.feedback)
        if kind == "fail":
            return Failed("tool_error", "bad luck", detail)
        return Paused("Well?", detail, None) if kind == "ask" else Succeeded(dump(detail))

    def _locked_tree(self):
        return replace(self.stored).partial_tree(self.steps.values())

    def settle(self):
        for _ in range(10_000):
            if not self.tick():
                return
        raise AssertionError("The run never comes to rest.")

    def tick(self):
        """Has the worker do one thing. False if the run is at rest."""
        self.now += 0.0001
        try:
            return self._tick()
        except Outdated:
            self.log.append("outdated")
            self.leased_run.rebase(replace(self.stored), self.steps.values())
            return True

    def _tick(self):
        leased_run = self.leased_run
        if leased_run and self.memory_is_short([False, True]):
            leased_run.scheduler.forget_stored()
        if leased_run is None:
            if self.due_at is None and not self.leased:
                return False
            self.now, self.leased = max(self.now, self.due_at or 0), True
            self.leased_run = LeasedRun(replace(self.stored), self.steps.values(), self.room)
            self._advance()
        elif leased_run.executions and self.rng.random() < 0.6:
            execution = self.rng.choice(list(leased_run.executions.values()))
            if self.rng.random() < 0.2:
                leased_run.show_running(execution)
            else:
                self.log.append(f"{execution.call.step} returns")
                leased_run.arrived.append((execution, self.outcome_of(execution.call), self.now))
        else:
            if leased_run.record.revision != self.stored.revision and self.rng.random() < 0.5:
                leased_run.rebase(replace(self.stored), self.steps.values())
            self._advance()
        return True

    def crash(self):
        self.log.append("crash")
        self.leased_run = None

    def decide(self, step, body):
        self.log.append(f"decide {step} {body}")
        tree = self._locked_tree()
        answer_step(tree, tree.find(step), Answer(**body), self.now, _OPERATOR)
        self._write_from_outside(tree)

    def rerun(self, step, **body):
        self.log.append(f"rerun {step} {body}")
        tree, whole = self._locked_tree(), self.tree()
        rerun = Rerun(tree, [tree.find(step)], leased=self.leased, **body)
        if tree.source:
            assert rerun.impact == Rerun(whole, [whole.find(step)], leased=self.leased, **body).impact
        impact = rerun.apply(self.now, "operator", _OPERATOR)
        self._write_from_outside(tree)
        return impact

    def cancel(self):
        self.log.append("cancel")
        tree = self._locked_tree()
        cancel_tree(tree, self.now, leased=self.leased)
        self._write_from_outside(tree)

    def _write_from_outside(self, tree):
        self._write(tree)
        self.due_at = None if tree.run.status in ENDED else 0
        if tree.run.status not in ENDED:
            self.stored.run.status = RunStatus.RUNNING

    def _advance(self):
        leased_run = self.leased_run
        commit = leased_run.advance(
            self.now,
            calling=True,
            begins_at_once=lambda *_: True,
            may_call=lambda _: True,
            is_turn_over=lambda: self._turns.random() < 0.3,
        )
        if commit and leased_run.record.revision != self.stored.revision:
            self.log.append("refused")
            leased_run.rebase(replace(self.stored), self.steps.values())
            self._advance()
            return
        if commit:
            self._write(commit.tree)
            leased_run.record.run, leased_run.record.revision = self.stored.run, self.stored.revision
            if commit.release:
                assert not leased_run.calls
                self.leased_run, self.leased, self.due_at = None, False, commit.due_at
                if self.stored.database:
                    self._check_nothing_was_missed()
                return
        if leased_run.has_yielded:
            self.log.append("yields")
            leased_run.outcomes = []
            return
        for execution in leased_run.pop_unwanted():
            assert execution.call.use.effect != "once", "A `once` call was given up."
        for call in leased_run.calls:
            self._check_call(call)
            leased_run.executions[call.step] = Execution(call)
        leased_run.calls, leased_run.outcomes = [], []

    def _check_nothing_was_missed(self):
        """A scheduler with every step in memory finds no more to do, and no earlier timer."""
        tree = self.tree()
        if any(each.is_fatal for each in tree.live()):
            return  # A failure from before a rerun, which only the worker that first saw it puts off.
        if any(each.step.waits_for == "time" for each in tree.live()):
            return  # With every step in memory, a map may admit other items beside those that are put off.
        scheduler = Scheduler(tree)
        assert not scheduler.advance(self.now)
        assert (tree.changed, tree.run.status) == ({}, self.stored.status)
        assert scheduler.wake_at is None or self.due_at <= scheduler.wake_at

    def _check_call(self, call):
        self.log.append(f"call {call.step}")
        if not self.defers(call):
            self.calls.append(call.step)
        tree = self.tree()
        tree_node = tree.by_name[call.step]
        assert tree.run.status not in ENDED
        assert tree_node.step.status in ("pending", "running"), "A finished step was called."
        for each in (tree_node, *tree_node.containers()):
            assert all(need.step.status in SETTLED for need in each.dependencies()), "It started early."
            assert not any(need.step.state.is_stale for need in each.dependencies()), "It started early."
            if each.node.review and each.node.review.policy.before is True and each.step.input:
                assert each.step.state.approved or each.step.uncorrected_input is None
        if call.use.effect == "once":
            key = (
                call.step,
                call.epoch,
                call.attempts,
                call.fallback,
                tree_node.step.state.ticket,
                bool(call.memo),
            )
            assert key not in self._once_calls, "A `once` call was repeated."
            assert tree_node.step.state.once_call_begun, "A `once` call was made before it was stored."
            self._once_calls.add(key)

    def _write(self, tree):
        update_summaries(tree)
        self.log.append({name: tree_node.step.status.value for name, tree_node in tree.changed.items()})
        for name, tree_node in tree.changed.items():
            for earlier in tree_node.step.replaced:
                assert load(earlier.content()).keys() == {"input", "output", "proposal", "error"}
            tree_node.step.replaced, tree_node.step.notes_size = (), 1
            step = self.steps[name] = _copy(tree_node.step)
            result = step.status, step.output, step.finished_at
            if step.status in SETTLED or (name, step.epoch) in self._results:
                assert self._results.setdefault((name, step.epoch), result) == result, f"{name} ended twice."
        mark_stored(tree)
        self.stored = replace(self.stored, run=replace(tree.run), revision=self.stored.revision + 1)


@lru_cache(maxsize=1)
def _plan(graph):
    registry = Registry()
    registry.add(Dice, ToolCalls, Agent)
    *inner, definition = graph.definitions()
    plan = compile_published(definition, registry, {each["name"]: each for each in inner})
    assert not plan.unreadable, plan.unreadable
    return plan


def _copy(step):
    plain = {name: getattr(step, name) for name in _FIELDS}
    return StepData(**plain, state=StepState.decode(step.state.encode()))

"""A database, a worker and a clock in memory, so that a test chooses the order in which things happen."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache

from engine.core.answers import Answer, answer_step
from engine.core.compiler import compile_published
from engine.core.outcomes import Failed, Paused, Succeeded
from engine.core.registry import Registry
from engine.core.reruns import Rerun, cancel_tree
from engine.core.safeguards import Actor
from engine.core.states import ENDED, SETTLED, RunStatus
from engine.core.steps import RunState
from engine.core.tree import Tree
from engine.core.values import dump, load
from engine.runner.holds import Hold
from engine.runner.lanes import Execution
from tests.engine.core.graphs import Dice, roll

_OPERATOR = Actor(confirms_effects=True)


@dataclass
class Record:
    plan: object
    run: RunState
    revision: int
    is_being_cancelled = False

    @property
    def status(self):
        return self.run.status

    def tree(self, steps):
        return Tree(self.plan, replace(self.run), map(_copy, steps))


class Simulation:
    """Every write and every call is checked against the delivery promise as it happens."""

    def __init__(self, rng, graph, given):
        self.stored = Record(_plan(graph), RunState(id="run", input=dump(given)), 0)
        self.rng, self.steps, self.calls, self.log = rng, {}, [], []
        self.now, self.due_at, self.leased, self.hold = 1.0, 0.0, False, None
        self._once_calls, self._results = set(), {}

    def tree(self):
        return self.stored.tree(self.steps.values())

    def settle(self):
        for _ in range(10_000):
            if not self.tick():
                return
        raise AssertionError("The run never comes to rest.")

    def tick(self):
        """Has the worker do one thing. False if the run is at rest."""
        self.now += 0.0001
        hold = self.hold
        if hold is None:
            if self.due_at is None and not self.leased:
                return False
            self.now, self.leased = max(self.now, self.due_at or 0), True
            self.hold = Hold(replace(self.stored), self.steps.values())
            self._advance()
        elif hold.executions and self.rng.random() < 0.6:
            execution = self.rng.choice(list(hold.executions.values()))
            if self.rng.random() < 0.2:
                hold.show_running(execution)
            else:
                self.log.append(f"{execution.call.step} returns")
                hold.take(execution, _outcome(execution.call), self.now)
        else:
            if hold.record.revision != self.stored.revision and self.rng.random() < 0.5:
                hold.rebase(replace(self.stored), self.steps.values())
            self._advance()
        return True

    def crash(self):
        self.log.append("crash")
        self.hold = None

    def decide(self, step, body):
        self.log.append(f"decide {step} {body}")
        tree = self.tree()
        answer_step(tree, tree.slots[step], Answer(**body), self.now, _OPERATOR)
        self._write_from_outside(tree)

    def rerun(self, step, **body):
        self.log.append(f"rerun {step} {body}")
        tree = self.tree()
        rerun = Rerun(tree, [tree.slots[step]], leased=self.leased, **body)
        impact = rerun.apply(self.now, "operator", _OPERATOR)
        self._write_from_outside(tree)
        return impact

    def cancel(self):
        self.log.append("cancel")
        tree = self.tree()
        cancel_tree(tree, self.now, leased=self.leased)
        self._write_from_outside(tree)

    def _write_from_outside(self, tree):
        self._write(tree)
        self.due_at = None if tree.run.status in ENDED else 0
        if tree.run.status not in ENDED:
            self.stored.run.status = RunStatus.RUNNING

    def _advance(self):
        hold = self.hold
        commit = hold.advance(self.now, calling=True, begins_at_once=lambda *_: True, may_call=lambda _: True)
        if commit and hold.record.revision != self.stored.revision:
            self.log.append("refused")
            hold.rebase(replace(self.stored), self.steps.values())
            self._advance()
            return
        if commit:
            self._write(commit.tree)
            hold.record = replace(self.stored)
            if commit.release:
                assert not hold.calls
                self.hold, self.leased, self.due_at = None, False, commit.due_at
                return
        for execution in hold.unwanted():
            assert execution.call.use.effect != "once", "A `once` call was given up."
        for call in hold.calls:
            self._check_call(call)
            hold.executions[call.step] = Execution(call)
        hold.calls, hold.outcomes = [], []

    def _check_call(self, call):
        self.log.append(f"call {call.step}")
        self.calls.append(call.step)
        tree = self.tree()
        slot = tree.slots[call.step]
        assert tree.run.status not in ENDED
        assert slot.step.status in ("pending", "running"), "A finished step was called."
        for each in (slot, *slot.holders()):
            assert all(need.step.status in SETTLED for need in each.dependencies()), "It started early."
            assert not any("stale" in need.step.notes for need in each.dependencies()), "It started early."
            if each.node.review and each.node.review.policy.before and each.step.input:
                assert "approved" in each.step.notes or each.step.notes.get("mapped", 0) is None
        if call.use.effect == "once":
            key = call.step, call.epoch, call.attempts, call.fallback, slot.step.notes.get("ticket")
            assert key not in self._once_calls, "A `once` call was repeated."
            assert "once" in slot.step.notes, "A `once` call was made before it was stored."
            self._once_calls.add(key)

    def _write(self, tree):
        self.log.append({name: slot.step.status.value for name, slot in tree.changed.items()})
        for name, slot in tree.changed.items():
            step = self.steps[name] = _copy(slot.step)
            result = step.status, step.output, step.finished_at
            if step.status in SETTLED or (name, step.epoch) in self._results:
                assert self._results.setdefault((name, step.epoch), result) == result, f"{name} ended twice."
        tree.changed.clear()
        self.stored = Record(self.stored.plan, replace(tree.run), self.stored.revision + 1)


@lru_cache(maxsize=1)
def _plan(graph):
    registry = Registry()
    registry.add(Dice)
    *inner, definition = graph.definitions()
    return compile_published(definition, registry, {each["name"]: each for each in inner})


def _copy(step):
    return replace(step, notes=deepcopy(step.notes) if step.notes else {})


def _outcome(call):
    kind, detail = roll(
        call.use.config, call.step, load(call.input), 1 if call.fallback else call.attempts + 1
    )
    if kind == "fail":
        return Failed("tool_error", "bad luck", detail)
    return Paused("Well?", detail, None) if kind == "ask" else Succeeded(dump(detail))

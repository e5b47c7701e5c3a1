"""Several people act at random on random payment flows, through the product's own transitions and tasks.

The worker is driven by hand, so that the seed decides when each call ends and when the worker dies.
TEST_SEEDS=2000 makes a long search of it.
"""

import itertools
import os
import random
import time
from collections import Counter
from contextlib import nullcontext

import pytest

from engine.actors import SYSTEM
from engine.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from engine.core.scheduling.answers import Answer
from engine.core.scheduling.outcomes import Failed, Succeeded
from engine.core.scheduling.scheduler import Scheduler
from engine.core.states import Action
from engine.core.values import load
from engine.flows.versions import publish_flow
from engine.models import Run
from engine.transitions import UnconfirmedRetry, cancel_run, rerun_step, retry_failed_runs, start_run
from engine.transitions.commits import Commit, commit_runs
from engine.transitions.records import read_first_steps, read_runs, read_steps
from review.models import Decision, Task
from review.tasks.deciding import decide
from tests.engine.transitions.payments import SMALL, random_flow
from tests.support.partial_loading import loading_little
from toolsnode_site.models import User

SEEDS = range(int(os.environ.get("TEST_SEEDS", "30")))
REFUSALS = (Conflict, Forbidden, InvalidInput, NotFound)


class World:
    def __init__(self, seed, users, seen):
        self.rng, self.seen, self.log = random.Random(seed), seen, []
        self.starter, self.operators = users["operator"], [users[n] for n in ("operator", "admin", "second")]
        self.people = [*self.operators, users["reviewer"]]
        self.flow = random_flow(self.rng, f"flow{seed}")
        for definition in self.flow.definitions:
            publish_flow(definition, user=SYSTEM)
        amount = self.first_amount = self.rng.choice([SMALL, 5000, 5000])
        self.run = start_run(f"flow{seed}", {"v": amount}, user=self.starter)[0].id
        self.calls, self.ahead = [], 0
        self.spent = set()
        """The steps whose effect may have happened, and that nobody has let happen again."""
        self.authors, self.amounts = {}, itertools.count(9000)
        self.decided = set()
        """Each step and person that gave it a value in a rerun."""

    def play(self):
        moves = {self.work: 10, self.answer: 14, self.rerun: 3, self.retry_in_bulk: 1}
        moves |= {self.cancel: 0.4, self.restart: 1, self.let_deadlines_pass: 0.5}
        for move in self.rng.choices(list(moves), list(moves.values()), k=80):
            try:
                move()
            except REFUSALS as refusal:
                self.log.append(f"  refused: {refusal}")
                self.seen[type(refusal).__name__] += 1

    def tree(self):
        [record] = read_runs([self.run])
        return record, record.tree(read_steps([record.id])[record.id])

    def work(self):
        [record] = read_runs([self.run])
        tree = record.partial_tree(read_first_steps([record.id])[record.id])
        scheduler, now = Scheduler(tree), time.time() + self.ahead
        for call in self.calls:
            assert scheduler.adopt(call) or call.use.effect != "once", "A `once` call was given up."
            if self.rng.random() < 0.7 and call.step in scheduler.in_flight:
                scheduler.record(call, self._outcome(call), now)
        calls = scheduler.advance(now)
        assert commit_runs([Commit(record, tree)])  # As in a worker. It also records a deadline's decision.
        for call in calls:
            self.log.append(f"call {call.step} {call.input}")
            if call.use.effect == "once":
                self._check_payment(call.step, load(call.input)["v"])
        self.calls = list(scheduler.in_flight.values())
        Run.objects.filter(id=self.run).update(lease=1 if self.calls else None)

    def restart(self):
        self.log.append("restart")
        self.calls = []

    def let_deadlines_pass(self):
        self.log.append("deadlines pass")
        self.ahead += 2000

    def cancel(self):
        self.log.append("cancel")
        cancel_run(self.run, user=self.rng.choice(self.operators))

    def answer(self):
        if not (tasks := list(Task.objects.filter(run=self.run, status="open").order_by("step"))):
            return self.work()
        task, user = self.rng.choice(tasks), self.rng.choice(self.people)
        answer = self._answer(task, user)
        confirms = answer.action == "retry" and self.rng.random() < 0.3
        self.log.append(f"{user} answers {task.step} ({task.reason}): {answer}, confirming: {confirms}")
        decide(task.pk, answer, user=user, confirm_effects=confirms)
        self._check_not_excluded(task.step, user)
        if confirms:
            self._allow_again(task.step)
        elif answer.action == "retry" and task.reason == "unknown_outcome":
            self.spent.discard(task.step)  # The person has found that the call did not take effect.
        return None

    def rerun(self):
        user, tree_node = (
            self.rng.choice(self.operators),
            self.rng.choice(list(self.tree()[1].by_name.values())),
        )
        body = {}
        if (part := self.rng.choice([None, "input", "output", "output"])) and not tree_node.node.calls:
            value = self._by_hand(user)
            body = {part: {"items": [value]} if tree_node.node.items else value}
        confirms = self.rng.random() < 0.4
        self.log.append(f"{user} reruns {tree_node.step.name} {body}, confirming: {confirms}")
        if confirms:
            body["preview"] = rerun_step(
                self.run, tree_node.step.name, dry_run=True, user=user, **body
            ).preview
        impact = rerun_step(self.run, tree_node.step.name, confirm_effects=confirms, user=user, **body)
        assert confirms or not impact.effects
        if body.keys() & {"input", "output"}:
            self._check_not_excluded(tree_node.step.name, user)
            self.decided.add((tree_node.step.name, user.pk))
        self._allow_listed(impact.effects)

    def retry_in_bulk(self):
        confirms, before = self.rng.random() < 0.4, self._rejected()
        self.log.append(f"bulk retry, confirming: {confirms}")
        refusals = retry_failed_runs([self.run], user=self.starter)
        if confirms and isinstance(why := refusals[self.run], UnconfirmedRetry):
            previews = {str(self.run): why.preview}
            refusals = retry_failed_runs(
                [self.run], confirm_effects=True, previews=previews, user=self.starter
            )
        assert self._rejected() == before, "A bulk retry undid a rejection."
        if confirms and not refusals[self.run]:
            tree = self.tree()[1]
            self.spent = {
                step for step in self.spent if step in tree.by_name and tree.by_name[step].step.input
            }

    def _check_not_excluded(self, step, user):
        answered = Decision.objects.filter(task__run=self.run, state__in=Decision.PUBLIC)
        theirs = {
            each for each, by in (*self.decided, *answered.values_list("task__step", "user")) if by == user.pk
        }
        for earlier in self.flow.excluded_steps(step):
            self.seen["exclusion"] += 1
            assert not any(each.startswith(earlier) for each in theirs), (
                f"{user} decided {earlier} and {step}."
            )

    def _rejected(self):
        return {name for name, tree_node in self.tree()[1].by_name.items() if tree_node.step.is_rejected}

    def _allow_listed(self, effects):
        # A container stands for the steps in it only where they are not in the tree to be listed themselves.
        for step in effects:
            if not any(each.startswith((f"{step}.", f"{step}[")) for each in effects):
                self._allow_again(step)

    def _allow_again(self, step):
        self.spent -= {
            each for each in self.spent if each == step or each.startswith((f"{step}.", f"{step}["))
        }

    def _by_hand(self, user):
        amount = next(self.amounts)
        self.authors[amount] = user
        return {"v": amount}

    def _answer(self, task, user):
        chance, earlier = self.rng.random(), task.decisions.filter(state="pending").first()
        if earlier and chance < 0.8:
            return Answer(Action(earlier.action), earlier.output, earlier.input)
        if chance > 0.93:
            return Answer(Action.REJECT)
        if task.is_approval:
            return Answer(Action.EDIT, input=self._by_hand(user)) if chance < 0.2 else Answer(Action.ACCEPT)
        if chance < 0.5:
            given = self._by_hand(user) if chance < 0.15 else None
            return Answer(Action.RETRY, input=given, comment=self.rng.choice(["", "Again, please."]))
        if task.output is None and task.input:
            invents = task.reason == "error" and chance > 0.75
            return Answer(Action.EDIT, output=self._by_hand(user) if invents else {"v": task.input["v"]})
        return Answer(Action.ACCEPT)

    def _outcome(self, call):
        outcome = self.rng.choices(
            [
                Succeeded(call.input),
                Failed("tool_error", "Declined.", retryable=self.rng.random() < 0.5),
                Failed("timeout", "No answer.", retryable=None, in_doubt=True),
            ],
            [8, 1, 1],
        )[0]
        self.log.append(f"{call.step} ends: {outcome}")
        if isinstance(outcome, Failed) and not outcome.in_doubt:
            self.spent.discard(call.step)
        return outcome

    def _check_payment(self, step, amount):
        assert step not in self.spent, f"{step} was repeated unconfirmed."
        self.spent.add(step)
        gates = [gate for gate in self.flow.gates[step] if gate.review["before"] is True or amount != SMALL]
        self.seen["payment behind a gate" if gates else "payment"] += 1
        for index, gate in enumerate(gates):
            if gate.step == step:
                assert self._approved(gate, amount), f"{step} paid {amount} without its own approval."
            elif "quorum" in gate.review:  # A later quorum may have changed the amount.
                later = [each for each in gates[index:] if "quorum" in each.review]
                changed = gate.review["quorum"] == 2 and self._retried_by_two(amount)
                waived = gate.review["before"] is not True and self.first_amount == SMALL
                assert waived or self._approved(gate), f"{step} paid although {gate.step} approved nothing."
                seen = changed or any(self._approved(each, amount) for each in later)
                assert seen, f"{gate.step} never saw {amount}."
            elif "exclude_starter" in gate.review and self.authors.get(amount) == self.starter:
                assert any(self._approved(each, amount) for each in gates[index:]), f"Past {gate.step}."

    def _retried_by_two(self, amount):
        retries = Decision.objects.filter(task__run=self.run, action="retry", state__in=Decision.PUBLIC)
        people = Counter(each.task_id for each in retries if each.input == {"v": amount})
        return any(count >= 2 for count in people.values())

    def _approved(self, gate, amount=None):
        """Whether enough people who may do so agreed, on one task of the gate, to a call with the amount."""
        agreed = Counter()
        for each in Decision.objects.filter(
            task__run=self.run, task__step=gate.step, state__in=Decision.PUBLIC
        ):
            # Those who may approve a step may also write its result, which is then what later steps pay.
            approves = each.action == "edit" or (each.task.is_approval and each.action == "accept")
            barred = "exclude_starter" in gate.review and each.user == self.starter
            if approves and not barred and amount in (None, (each.final or {}).get("v")):
                agreed[each.task_id, each.user_id] = 1
        people = Counter(task for task, _ in agreed)
        return any(count >= (2 if "quorum" in gate.review else 1) for count in people.values())


@pytest.mark.timeout(480 + 2 * len(SEEDS))
def test_no_effect_is_repeated_unconfirmed_or_happens_without_its_approvals(users):
    users = users | {"second": User.objects.create_user("second", role="operator")}
    seen = Counter()
    for seed in SEEDS:
        world = World(seed, users, seen)
        try:
            with loading_little() if seed % 2 else nullcontext():
                world.play()
        except Exception as error:
            error.add_note("\n".join(map(str, [f"Seed {seed}", *world.flow.definitions, *world.log])))
            raise
    assert {
        "payment",
        "payment behind a gate",
        "exclusion",
        "NeedsConfirmation",
        "Forbidden",
    } <= seen.keys(), seen

"""Runs one test's flow on the real scheduler, with a clock that jumps to whatever is due next."""

from dataclasses import replace
from uuid import uuid4

from engine.core.attachments import AttachmentStore
from engine.core.definition.plan import NodePlan
from engine.core.definition.stand_ins import with_nodes_changed
from engine.core.errors import Fault, InvalidInput
from engine.core.scheduling.answers import suspend_deadline
from engine.core.scheduling.event_waits import end_event_wait, open_event_wait
from engine.core.scheduling.scheduler import Scheduler
from engine.core.scheduling.steps import RunState
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import ENDED
from engine.core.values import JsonObject, dump, encode_object
from engine.flows.testing.calls import Caller
from engine.flows.testing.deciding import decide, task_of
from engine.flows.testing.reading import Case
from engine.flows.testing.sections import TIMEOUT
from engine.runtime import clock


class RunInMemory:
    def __init__(self, case: Case, attachments: AttachmentStore) -> None:
        """Raises `InvalidInput` if the flow refuses the test's input."""
        schema = case.plan.input_schema
        given = encode_object(schema.coerce(case.input, "input") if schema else case.input, "input")
        self._case, self._now = case, clock.now()
        run = RunState(id=str(uuid4()), input=given, created_at=self._now)
        self.tree = Tree(with_nodes_changed(case.plan, _without_chance), run)
        self.caller = Caller(case, attachments)
        self.tasks: dict[str, JsonObject] = {}
        """The last task of each step that has had one."""
        self._scheduler = Scheduler(self.tree)

    async def execute(self) -> None:
        """Goes on until the run ends, or the test has no answer to what it waits for.

        Raises `InvalidInput` for a fault of the test.
        """
        scheduler = self._scheduler
        while True:
            if calls := scheduler.advance(self._now):
                for call, outcome in zip(calls, await self.caller.outcomes(calls), strict=True):
                    scheduler.record(call, outcome, self._now)
                self._note_tasks()
            elif not self._answer_waits():
                if self.tree.run.status in ENDED or scheduler.wake_at is None:
                    return
                self._now = max(self._now, scheduler.wake_at)

    def _note_tasks(self) -> None:
        """A step that fails the run may cancel a task before the test comes to answer it."""
        changed = self.tree.changed
        self.tasks |= {name: task_of(each) for name, each in changed.items() if each.step.question}
        changed.clear()

    def _answer_waits(self) -> bool:
        """Whether the test had an answer for any task or wait for an event."""
        self._note_tasks()
        answered = [
            each for each in list(self.tree.by_name.values()) if self._decide(each) or self._post(each)
        ]
        for tree_node in answered:
            self._scheduler.revisit(tree_node)
        return bool(answered)

    def _decide(self, tree_node: TreeNode) -> bool:
        if not tree_node.step.question:
            return False
        if decision := self._case.decisions.take(tree_node.step.name):
            self._now = decide(self.tree, tree_node, decision, self._now)
        else:
            suspend_deadline(self.tree, tree_node, True)  # A deadline acts only where the test says so.
        return decision is not None

    def _post(self, tree_node: TreeNode) -> bool:
        wait = open_event_wait(tree_node.step)
        if wait is None or (event := self._case.events.take(tree_node.step.name)) is None:
            return False
        if timed_out := event.value == TIMEOUT:
            if wait["until"] is None:
                raise InvalidInput(Fault(event.place, "The step has no `seconds`, so it waits for ever."))
            self._now = max(self._now, wait["until"])
        end_event_wait(self.tree, tree_node, self._now, data=None if timed_out else dump(event.value))
        return True


def _without_chance(node: NodePlan) -> NodePlan:
    """An audit of a random share of steps would make a test fail now and then."""
    if node.review is None or node.review.policy.audit == 1:
        return node
    return replace(
        node, review=replace(node.review, policy=node.review.policy.model_copy(update={"audit": 0}))
    )

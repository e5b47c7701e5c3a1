"""What a person may see of a run. Pages, sockets, the API and downloads all get it here.

Whoever may read all runs sees everything. A reviewer sees the steps of their tasks and what is upstream
of those, and of the other steps only the names and statuses.
"""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from engine import access
from engine.actors import Actor
from engine.core.definition.input_fields import fields_read
from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.sections import Review, is_expression
from engine.core.definition.step_path import StepPath
from engine.core.values import JsonObject
from engine.flows import versions
from engine.hooks import review
from engine.hooks.review import TaskStep
from engine.models import Run

_ANY_QUEUE = "(any)"
"""Stands for a queue that an expression gives. It has no members, so it is foreign to all reviewers."""


@dataclass(frozen=True, kw_only=True)
class Visibility:
    operator: bool = False
    """Only operators see tracebacks, and why a step of an audited node was sent to review."""
    everything: bool = False
    steps: Collection[str] = ()
    """Steps that are shown together with the steps inside them."""
    approvals: Collection[str] = ()
    """Steps that are shown without the steps inside them, which come after the approval."""
    withheld_fields: Collection[str] = ()
    """The fields of the run's input that are not shown."""

    def shows(self, step: str) -> bool:
        return step in self.approvals or self.shows_whole(step)

    def shows_whole(self, step: str) -> bool:
        return self.everything or any(name in self.steps for name in StepPath(step).with_containers())

    def error(self, error: JsonObject | None) -> JsonObject | None:
        if error is None or self.operator:
            return error
        return {key: value for key, value in error.items() if key != "traceback"}

    def run(self, run: Run) -> Run:
        """A copy with only what may be shown. It must never be saved."""
        shown = copy.copy(run)
        if self.everything:
            shown.error = self.error(run.error)
        else:
            # The output and the error can be made from any step.
            shown.output = shown.error = None
            shown.input = {key: value for key, value in run.input.items() if key not in self.withheld_fields}
        return shown


class RunVisibility:
    """What one user may see of one run. A map's tasks are read only for the items that are shown."""

    def __init__(self, user: Actor, run: Run) -> None:
        self._run = run
        self._queues: Collection[str] | None = None
        self._tasks: list[TaskStep] = []
        self.outside_items = Visibility(operator=access.is_operator(user), everything=True)
        """It may withhold a step inside an item, which `of_items` shows."""
        if not access.sees_whole_runs(user):
            self._queues = review.task_access.get().readable_queues(user)
            self._tasks = review.task_access.get().task_steps([run.id])
            self.outside_items = self._with([])

    def of_items(self, container: str, items: Collection[str], *, hold_steps: bool) -> Visibility:
        """For these items of a container that is in no item itself, and for all the steps in them."""
        if self.outside_items.shows_whole(container):
            return self.outside_items
        return self._with(review.task_access.get().item_task_steps(self._run.id, items, inside=hold_steps))

    def _with(self, tasks: list[TaskStep]) -> Visibility:
        plan = versions.plan_of(self._run.version_id, self._run.pins)
        return _of_reviewer(plan, self._run.input, self._tasks + tasks, self._queues)


def visibilities(user: Actor, runs: Sequence[Run]) -> list[Visibility]:
    """What the user may see of each run in a list, which shows no steps."""
    if access.sees_whole_runs(user):
        return [Visibility(operator=access.is_operator(user), everything=True)] * len(runs)
    queues = review.task_access.get().readable_queues(user)
    tasks: dict[UUID, list[TaskStep]] = defaultdict(list)
    for task in review.task_access.get().task_steps([run.id for run in runs]):
        tasks[task.run_id].append(task)
    return [
        _of_reviewer(versions.plan_of(run.version_id, run.pins), run.input, tasks[run.id], queues)
        for run in runs
    ]


@dataclass(frozen=True, kw_only=True)
class InputAudiences:
    """Which of a task's reviewers may see which fields of the run's input, as far as the flow tells.

    If a task later opens in a queue that the flow does not name, any field outside `never_withheld` may
    become hidden.
    """

    never_withheld: set[str]
    withheld: Collection[str]
    """The fields hidden from a member of only this task's queue. Members of all `planned_queues` see all."""
    planned_queues: set[str]
    is_planned: bool
    """False if the task's node does not name its queue, as after a deadline has moved it."""


def input_audiences(plan: Plan, task: TaskStep, fields: Collection[str]) -> InputAudiences:
    name = StepPath(task.step).outermost_node
    upstream = {field for each in plan.ancestors(name) for field in fields_read(plan, each, fields)}
    return InputAudiences(
        never_withheld=upstream | _lead_fields(plan, [task], fields),
        withheld=_of_reviewer(plan, fields, [task], [task.queue]).withheld_fields,
        planned_queues={_queue_of(review) for node in plan.nodes.values() for review in _reviews(node)},
        is_planned=any(
            _queue_of(review) in (task.queue, _ANY_QUEUE) for review in _reviews(plan.nodes[name])
        ),
    )


def _of_reviewer(
    plan: Plan, fields: Collection[str], tasks: list[TaskStep], queues: Collection[str] | None
) -> Visibility:
    def is_foreign(queue: str) -> bool:
        return queues is not None and queue not in queues

    # A run that has moved to another version keeps the tasks of the nodes that it no longer has.
    tasks = [task for task in tasks if StepPath(task.step).outermost_node in plan.nodes]
    own = [task for task in tasks if not is_foreign(task.queue)]
    steps = {name for task in own for name in plan.ancestors(task.step)}
    steps |= {task.step for task in own if not task.is_approval}
    approvals = {task.step for task in own if task.is_approval}
    shown = Visibility(steps=steps, approvals=approvals)
    if all(name in steps or (name in approvals and node.use) for name, node in plan.nodes.items()):
        return Visibility(everything=True)

    # A queue counts from the start of the run if the flow names it, and otherwise once it has a task.
    # The task of one item stands for those of the others, so it counts unless all the items are shown.
    foreign = {
        StepPath(task.step).outermost_node
        for task in tasks
        if is_foreign(task.queue)
        and not (
            shown.shows_whole(task.step.partition("[")[0]) if "[" in task.step else shown.shows(task.step)
        )
    }
    # Once a plain step has the reviewer's own task, it is known which queue its expression gave.
    known = {
        name
        for name, node in plan.nodes.items()
        if name in approvals and node.use and node.review and "queue" in node.review.routing
    }
    foreign |= {
        name
        for name, node in plan.nodes.items()
        if name not in steps
        and name not in known
        and any(is_foreign(_queue_of(review)) for review in _reviews(node))
    }
    return replace(shown, withheld_fields=_read_only_by(foreign, fields, plan, own))


def _read_only_by(foreign: set[str], given: Collection[str], plan: Plan, own: list[TaskStep]) -> set[str]:
    """The fields of the run's input that reach these nodes, and none of the reviewer's own steps."""
    if not foreign:
        return set()

    def fields(nodes: set[str]) -> set[str]:
        return {field for name in nodes for field in fields_read(plan, name, given)}

    def upstream(nodes: set[str]) -> set[str]:
        return {ancestor for name in nodes for ancestor in plan.ancestors(name)}

    mine = {StepPath(task.step).outermost_node for task in own}
    kept = fields(upstream(mine) | (mine - foreign)) | _lead_fields(plan, own, given)
    return fields(foreign | upstream(foreign)) - kept


def _lead_fields(plan: Plan, own: list[TaskStep], given: Collection[str]) -> set[str]:
    """The fields of the run's input that the `review.lead` of these tasks names."""
    mine = {StepPath(task.step).outermost_node for task in own}
    queues = {task.queue for task in own}
    reviews = (review for name in mine for review in _behind_tasks(list(_reviews(plan.nodes[name])), queues))
    leads = (path.split(".") for review in reviews for path in review.lead)
    return {field for first, *rest in leads if first == "input" for field in rest[:1] or given}


def _behind_tasks(reviews: list[Review], queues: set[str]) -> list[Review]:
    """Those of one node's policies that its tasks in these queues are known to come from."""
    if len({(review.queue, *review.lead) for review in reviews}) == 1 and is_expression(reviews[0].queue):
        return reviews
    return [review for review in reviews if review.queue in queues]


def _queue_of(review: Review) -> str:
    return _ANY_QUEUE if is_expression(review.queue) else review.queue


def _reviews(node: NodePlan) -> Iterator[Review]:
    """The review policies of a node and of every node inside it."""
    if node.review:
        yield node.review.policy
    members = node.flow.nodes.values() if node.flow else ()
    for inner in filter(None, (node.each, *node.allowed.values(), *members)):
        yield from _reviews(inner)

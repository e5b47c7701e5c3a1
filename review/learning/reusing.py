"""Answers a task with an earlier decision on the same input, where its node has `review.reuse`."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils.translation import gettext as _

from engine import audit_log
from engine.actors import Actor
from engine.core.attachments import ids_in
from engine.core.definition.input_forms import with_form
from engine.core.errors import Conflict, Forbidden, InvalidInput
from engine.core.scheduling.corrections import completed_output
from engine.core.scheduling.evaluation import checked_output
from engine.core.states import Action, Reason
from engine.core.values import JsonObject
from engine.hooks.review import PausedStep
from engine.runtime import clock
from review.models import Decision, DecisionState, Task, TaskStatus
from review.quality.labels import real_decisions
from review.tasks import access
from review.tasks.quorum import supporters

_REASONS = (Reason.LOW_CONFIDENCE, Reason.RULE, Reason.REQUESTED)


def reuse_decisions(opened: Sequence[tuple[PausedStep, Task]]) -> None:
    """Gives each task that has a reusable answer a pending decision, which `settle_due` then applies.

    It makes no query unless a node asks for reuse.
    """
    by_node = defaultdict(list)
    for paused, task in opened:
        if _may_reuse(paused):
            by_node[task.flow_id, task.node].append((paused, task))
    now, decisions = clock.now_datetime(), []
    for (flow_id, node), asked in by_node.items():
        precedents = _precedents(flow_id, node, {task.question for _, task in asked})
        for paused, task in asked:
            earlier = precedents.get(task.question)
            if earlier and (output := _reusable_output(earlier, paused, task)) is not None:
                task.status = TaskStatus.DECIDED
                decisions.append(
                    Decision(
                        task=task,
                        queue_id=task.queue_id,
                        flow_id=flow_id,
                        action=Action.EDIT,
                        output=output,
                        reused_from_id=earlier.task_id,
                        state=DecisionState.PENDING,
                        created_at=now,
                    )
                )
    if decisions:
        Decision.objects.bulk_create(decisions)
        Task.objects.filter(id__in=[each.task.pk for each in decisions]).update(
            status=TaskStatus.DECIDED, closed_at=now, settles_at=now, answers=1
        )


@transaction.atomic
def revoke(task_id: int, *, user: Actor) -> list[str]:
    """No decision so far on this task's input is reused or learned from again.

    Returns the runs that have reused one. They stay as they are, until somebody reruns them.
    """
    if not access.manages(user):
        raise Forbidden("Your role may not revoke decisions.")
    task = access.readable_task(user, task_id)
    if not is_revocable(task):
        raise Conflict(_("This task has no decision that could be reused."))
    same = _asking(task.flow_id, task.node, {task.question}).filter(drawn=False)
    decisions = Decision.objects.filter(task__in=same, state=DecisionState.APPLIED)
    if decisions.filter(revoked_at=None).update(revoked_at=clock.now_datetime()):
        audit_log.record("decision.revoked", user, f"task {task.pk}", flow=task.flow.name, run=task.run_id)
    runs = decisions.exclude(reused_from=None).order_by("id").values_list("task__run", flat=True)
    return list(dict.fromkeys(map(str, runs)))


def is_revocable(task: Task) -> bool:
    judged = task.decision and task.decision.action in (Action.ACCEPT, Action.EDIT)
    return bool(judged and task.question and not task.drawn and not task.is_approval)


def _may_reuse(paused: PausedStep) -> bool:
    """A later ticket follows an approval, a retry or a rerun, each of which asks for a fresh look."""
    first = paused.ticket == 1 and paused.queue == paused.first_queue and not paused.problem
    asked = paused.policy.reuse and first and not paused.drawn and paused.reason in _REASONS
    return asked and not _is_in_a_later_round(paused)


def _is_in_a_later_round(paused: PausedStep) -> bool:
    """Its input may be that of an earlier round, whose decision belongs to that round alone."""
    plan = paused.plan
    for part in paused.step.split("."):
        name, _bracket, indexes = part.partition("[")
        if (node := plan.nodes.get(name)) is None:
            break
        if node.loop and not indexes.startswith("0]"):
            return True
        plan = (node.each or node).flow or plan
    return False


def _asking(flow_id: int, node: str, questions: set[str]) -> QuerySet[Task]:
    return Task.objects.filter(flow=flow_id, node=node, question__in=questions).exclude(question="")


def _precedents(flow_id: int, node: str, questions: set[str]) -> dict[str, Decision]:
    """The newest decision on each input that has never been drawn."""
    audited = _asking(flow_id, node, questions).filter(drawn=True).values_list("question", flat=True)
    said = real_decisions().filter(task__in=_asking(flow_id, node, questions - set(audited)))
    newest = said.values("task__question").annotate(last=Max("id")).values_list("last", flat=True)
    found = Decision.objects.filter(id__in=list(newest)).select_related("task")
    return {each.task.question: each for each in found}


def _is_same_audience(earlier: Decision, paused: PausedStep, task: Task) -> bool:
    """Whether those who made the decision are people to whom this task was routed."""
    answers = list(earlier.task.decisions.filter(state__in=Decision.PUBLIC).select_related("user"))
    authors, excluded = {each.author.lower() for each in answers}, map(str.lower, paused.excluded)
    if not authors.isdisjoint(excluded) or any(each.user and task.excludes(each.user) for each in answers):
        return False
    named = {name.lower() for name in (paused.assignee, paused.guest) if name}
    return earlier.queue_id == task.queue_id and (not named or not named.isdisjoint(authors))


def _reusable_output(earlier: Decision, paused: PausedStep, task: Task) -> JsonObject | None:
    """The decision's output, if it meets the node's rules as they are now."""
    node, policy = paused.node and with_form(paused.node, paused.input), paused.policy
    if node is None:
        return None
    barred = paused.started_by if policy.exclude_starter else None
    if paused.is_routed and not _is_same_audience(earlier, paused, task):
        return None
    if paused.quorum > 1 or barred is not None:
        # The people are counted, since a stored task may have been settled by fewer than its quorum.
        answers = list(earlier.task.decisions.filter(state__in=Decision.PUBLIC))
        if barred is not None and any(each.user_id == barred for each in answers):
            return None
        if paused.quorum > 1 and len(supporters(node, earlier, answers)) < paused.quorum:
            return None
    try:
        output = completed_output(node, earlier.task.output, earlier.final)
        output = completed_output(node, paused.output, output)
        checked_output(node, output)
    except InvalidInput:
        return None
    # Any other attachment in the answer belongs to the earlier run, and this one does not hold it.
    if ids_in(output) - ids_in(paused.input):
        return None
    return output

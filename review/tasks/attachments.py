"""The attachments that tasks and decisions hold, which stay readable after their run is pruned."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from django.db.models import Exists, OuterRef, Q

from engine.actors import Actor
from engine.attachments import held_by_runs, link_runs, lock_attachments
from engine.core.attachments import ids_in, with_references
from engine.hooks.review import PausedStep
from engine.models import Attachment
from review.models import Decision, DecisionAttachment, DecisionState, Task, TaskAttachment
from review.tasks import access


def with_true_references(paused: Sequence[PausedStep]) -> list[PausedStep]:
    """An expression can build a reference with any name, and a reviewer must see the file's own."""
    held = held_by_runs([(each.run_id, ids_in([each.input, each.output])) for each in paused])
    return [
        replace(each, input=with_references(each.input, true), output=with_references(each.output, true))
        if true
        else each
        for each, true in zip(paused, held, strict=True)
    ]


def hold_in_tasks(tasks: Sequence[Task]) -> set[Task]:
    """Links each task to those of its attachments that its run holds.

    Returns the tasks whose input also refers to an attachment that the run does not hold.
    """
    held = held_by_runs(
        [(str(task.run_id), ids_in([task.input, task.output, task.summary])) for task in tasks]
    )
    pairs = list(zip(tasks, held, strict=True))
    rows = [TaskAttachment(task=task, attachment_id=id) for task, ids in pairs for id in ids]
    TaskAttachment.objects.bulk_create(rows, batch_size=2000, ignore_conflicts=True)
    return {task for task, ids in pairs if ids_in(task.input) - ids.keys()}


def hold_in_decision(decision: Decision, attachments: Collection[Attachment]) -> None:
    """The run gets them only if the decision takes effect."""
    lock_attachments(attachments)
    rows = [DecisionAttachment(decision=decision, attachment=each) for each in attachments]
    DecisionAttachment.objects.bulk_create(rows, batch_size=2000)


def pass_to_run(decision: Decision) -> None:
    if ids_in([decision.input, decision.output]):
        ids = DecisionAttachment.objects.filter(decision=decision).values_list("attachment", flat=True)
        link_runs((str(decision.task.run_id), id) for id in ids)


def shown_in_tasks(user: Actor, attachments: Sequence[Attachment]) -> list[Attachment]:
    """Those in the tasks that the user may read, or in the answers that those tasks show to the user."""
    tasks = access.tasks_in(access.readable_queues(user))
    own = TaskAttachment.objects.filter(Exists(tasks.filter(id=OuterRef("task"))), attachment=OuterRef("pk"))
    # A task also shows the answers to the earlier tasks of its step.
    same_step = tasks.filter(run=OuterRef("decision__task__run"), step=OuterRef("decision__task__step"))
    pending = Q(decision__user=user.pk) | (Q(decision__task__disputed=True) if access.manages(user) else Q())
    answered = DecisionAttachment.objects.filter(
        Exists(same_step),
        Q(decision__state__in=Decision.PUBLIC) | (Q(decision__state=DecisionState.PENDING) & pending),
        attachment=OuterRef("pk"),
    )
    among = Attachment.objects.filter(id__in=[each.id for each in attachments])
    return list(among.filter(Exists(own) | Exists(answered)))

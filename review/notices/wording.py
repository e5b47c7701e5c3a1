"""What a digest says. It names tasks and their prompts, and leaves their content behind the sign-in."""

from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from engine import outbox
from engine.core.values import JsonObject
from review.models import Task
from review.notices.notice import Line, Notice
from review.tasks.words import REASONS

MOST_LISTED = 10


def digest(queue: str, new: list[int], overdue: list[int]) -> Notice:
    """Takes the tasks' ids. The overdue are listed first."""
    everything = list(dict.fromkeys([*overdue, *new]))
    listed = everything[:MOST_LISTED]
    rows = Task.objects.filter(id__in=listed).select_related("flow").defer(*Task.BIG_FIELDS)
    tasks = sorted(rows, key=lambda task: listed.index(task.pk))
    inbox = f"{reverse('review:inbox')}?{urlencode({'queue': queue})}"
    lines = [Line(_describe(task), task.get_absolute_url()) for task in tasks]
    if more := len(everything) - len(listed):
        lines.append(Line(ngettext("And %d more", "And %d more", more) % more, inbox))
    counts = []
    if new:
        counts.append(ngettext("%d new task", "%d new tasks", len(new)) % len(new))
    if overdue:
        counts.append(ngettext("%d overdue task", "%d overdue tasks", len(overdue)) % len(overdue))
    return Notice(
        event="tasks.waiting",
        title=_("%(counts)s in %(queue)s") % {"counts": ", ".join(counts), "queue": queue},
        lines=lines,
        data={
            "new": len(new),
            "overdue": len(overdue),
            "url": outbox.link(inbox),
            "tasks": [*map(_told, tasks)],
        },
    )


def _describe(task: Task) -> str:
    text = f"{task.flow.name} / {task.step[:200]}: {task.summary['prompt'] or _(REASONS[task.reason].name)}"
    return _("Overdue: %s") % text if task.is_overdue else text


def _told(task: Task) -> JsonObject:
    return {
        "id": task.pk,
        "run": str(task.run_id),
        "flow": task.flow.name,
        "node": task.step,
        "reason": task.reason,
        "prompt": task.summary["prompt"],
        "deadline": task.deadline and task.deadline.isoformat(),
        "overdue": task.is_overdue,
        "url": outbox.link(task.get_absolute_url()),
    }

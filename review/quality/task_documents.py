"""The attachments that tasks hold. They stay after a task's run has been pruned."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from engine.core.attachments import is_reference
from engine.core.values import JsonObject
from engine.models import Attachment
from review.models import TaskAttachment


def attachments_of(task_ids: Collection[int]) -> defaultdict[int, dict[str, Attachment]]:
    """For each task, by id. Any other reference in a task may be forged, and must not be opened."""
    held = defaultdict[int, dict[str, Attachment]](dict)
    for link in TaskAttachment.objects.filter(task__in=task_ids).select_related("attachment"):
        held[link.task_id][str(link.attachment_id)] = link.attachment
    return held


def documents_of(inputs: Mapping[int, JsonObject | None]) -> dict[int, Attachment]:
    """For each task's input, the `document` in it, if the task holds that."""
    held = attachments_of(list(inputs))
    references = {task_id: (given or {}).get("document", {}) for task_id, given in inputs.items()}
    return {
        task_id: held[task_id][reference["attachment"]]
        for task_id, reference in references.items()
        if is_reference(reference) and reference["attachment"] in held[task_id]
    }

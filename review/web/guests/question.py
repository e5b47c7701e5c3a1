"""All that a guest may see of a task: its prompt, what `review.lead` names, and its form."""

from collections.abc import Mapping
from uuid import UUID

from engine.actors import SYSTEM
from engine.attachments import held_by_runs
from engine.core.attachments import ids_in
from engine.core.errors import NotFound
from engine.core.scheduling.answers import Answer
from engine.core.states import Action
from engine.models import Attachment
from review.models import Task
from review.tasks.deciding import editable_fields
from review.tasks.guest import Guest
from review.web.forms.fields import Widget
from review.web.task_detail import TaskDetail


class Question:
    def __init__(self, task: Task) -> None:
        self._task = task
        detail = TaskDetail(task, SYSTEM)
        detail.editable = editable_fields(detail.node, Guest(task.guest)) if detail.node else []
        self.prompt, self.lead, self.is_approval = task.prompt, list(detail.lead.items()), task.is_approval
        self.editor = editor = detail.editor(detail.part)

        # A form carries its whole value in a hidden field, so what it must not show is taken out of that.
        folded = [each for each in editor.fields().children if each.widget == Widget.FIXED]
        self._hidden = editor.unused = {
            *editor.unused,
            *(str(each.path[0]) for each in folded if not self.is_approval),
        }
        self._whole = editor.original
        if editor.original is not None:
            editor.original = editor.value = {
                key: value for key, value in editor.original.items() if key not in self._hidden
            }
        editor.unsure = {}

    def answer(self, posted: Mapping[str, str]) -> Answer | None:
        """None if the form is to be shown again, because it was reshaped or has a fault."""
        comment, intent = posted.get("comment", "").replace("\r\n", "\n"), posted.get("intent")
        self.editor.read(posted)
        if intent == "reject":
            return Answer(action=Action.REJECT, comment=comment)
        if intent != "answer" or self.editor.faults or posted.get("change"):
            return None
        if not self.editor.changed:
            return Answer(action=Action.ACCEPT, comment=comment)
        given = {key: value for key, value in self.editor.value.items() if key not in self._hidden}
        kept = {
            key: value for key, value in (self._whole or {}).items() if key in self._hidden or key in given
        }
        if self.is_approval:
            return Answer(action=Action.EDIT, input=kept | given, comment=comment)
        return Answer(action=Action.EDIT, output=kept | given, comment=comment)

    def attachment(self, id: UUID) -> Attachment:
        """One that the page shows and the run holds. A service can forge a reference alone."""
        shown = ids_in([dict(self.lead), self.editor.original]) & {str(id)}
        if not held_by_runs([(str(self._task.run_id), shown)])[0]:
            raise NotFound(f"There is no attachment {id}.")
        return Attachment.objects.get(id=id)

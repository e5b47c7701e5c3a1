"""What the flow editor holds: a definition as text, checked, and published on request."""

from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext as _

from engine.core.errors import Fault, InvalidInput
from engine.core.plan import Plan
from engine.flows import check_flow, export_flow, publish_flow
from engine.models import Flow, FlowVersion

STARTER = """\
name: my_flow
input_schema:
  type: object
  properties:
    text: {type: string}
  required: [text]
nodes:
  draft:
    tool: echo
    input: {text: "{{ input.text }}"}
    review:
      when: "{{ output.text | length > 80 }}"
      prompt: This is long. Is it right?
  finish:
    tool: echo
    input: {text: "{{ draft.text }}"}
"""


class FlowForm:
    def __init__(self, flow: Flow | None, data: QueryDict | None) -> None:
        self.flow, self.is_bound = flow, data is not None
        self.current = str(flow.current_id) if flow else ""
        if data is None:
            self.source, self.note, self.base = export_flow(flow.name) if flow else STARTER, "", self.current
        else:
            self.source = data.get("source", "").replace("\r\n", "\n")
            self.note, self.base = data.get("note", "").replace("\0", ""), data.get("base", self.current)
        self.plan: Plan | None = None
        self.overtaken = False
        try:
            self.plan = check_flow(self.source)
            self.faults = self._name_faults(self.plan.name)
        except InvalidInput as error:
            self.faults = error.faults

    def publish(self, user: Any) -> FlowVersion | None:
        """The flow's version, or None with `faults` or `overtaken` saying why."""
        self.overtaken = self.base != self.current
        if self.faults or self.overtaken:
            return None
        try:
            return publish_flow(self.source, user=user, note=self.note)
        except InvalidInput as error:
            self.faults = error.faults
            return None

    def _name_faults(self, name: str) -> tuple[Fault, ...]:
        if self.flow and name != self.flow.name:
            message = _("A flow cannot be renamed. Keep the name '%s', or add a new flow.") % self.flow.name
        elif not self.flow and Flow.objects.filter(name=name).exists():
            message = _("There is already a flow called '%s'. Edit that one, or choose another name.") % name
        else:
            return ()
        lines = enumerate(self.source.split("\n"), 1)
        return (Fault(("name",), message, next((n for n, line in lines if line.startswith("name:")), None)),)

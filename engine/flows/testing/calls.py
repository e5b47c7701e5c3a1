"""Answers a test run's calls: from the test's stand-ins, or by the few tools that reach nothing outside."""

from datetime import UTC, datetime

from engine.core.attachments import AttachmentStore
from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import compose
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Fault, InvalidInput, OutcomeUnknown, ToolError
from engine.core.scheduling.attempt import attempt, context_for
from engine.core.scheduling.outcomes import Call, Outcome
from engine.core.values import JsonObject
from engine.flows.testing.reading import Case
from engine.flows.testing.sections import Error
from engine.middleware.validation import Validation
from engine.tools.echo import Echo
from engine.tools.event import EventTool
from engine.tools.human import Human
from engine.tools.keywords import Keywords
from engine.tools.read_document import ReadDocument
from engine.tools.wait import Wait

_SELF_CONTAINED = (Echo, EventTool, Human, Keywords, ReadDocument, Wait)
"""An effect of `none` is not enough: a GET, a model and a site's own tool all may reach outside."""


class Caller:
    def __init__(self, case: Case, attachments: AttachmentStore) -> None:
        self._case, self._attachments = case, attachments
        self.received: dict[str, JsonObject] = {}
        """The input of each step's last call, as its tool got it: converted, and with its defaults."""
        self._faults: list[Fault] = []

    async def outcomes(self, calls: list[Call]) -> list[Outcome]:
        """Raises `InvalidInput` if the test lacks a stand-in for a call, or has an unfit one."""
        found = [await self._outcome(call) for call in calls]
        if self._faults:
            raise InvalidInput(*dict.fromkeys(self._faults))
        return found

    async def _outcome(self, call: Call) -> Outcome:
        async def answer(tool: ToolsNode, given: JsonObject, context: ExecutionContext) -> JsonObject:
            self.received[call.step] = given
            if call.memo is None and (output := self._stand_in(call)) is not None:
                return output
            if type(tool) is Wait and call.memo:  # The test's clock has moved on, and the real one has not.
                return {"until": datetime.fromtimestamp(call.memo["wait_until"], UTC).isoformat()}
            if type(tool) in _SELF_CONTAINED:
                return dict(await tool.execute(given, context))
            self._faults.append(_lacks_stand_in(call))
            return {}

        # A flow's own layers are left out, because they too may reach outside.
        return await attempt(
            call, compose([Validation(call.use)], answer), context_for(call, self._attachments)
        )

    def _stand_in(self, call: Call) -> JsonObject | None:
        if error := self._case.errors.take(call.step, listed_only=call.fallback):
            raise _exception(error.value)
        if (output := self._case.outputs.take(call.step)) is None:
            return None
        if schema := call.use.output_schema:
            self._faults += schema.faults(output.value, *output.place)
        return dict(output.value)


def _exception(error: Error) -> ToolError:
    if error.outcome_unknown:
        kind = error.kind or "unknown_outcome"
        return OutcomeUnknown(error.message, kind=kind, safe_to_repeat=bool(error.retryable))
    return ToolError(error.message, error.retryable, kind=error.kind or "tool_error")


def _lacks_stand_in(call: Call) -> Fault:
    which = "its fallback " if call.fallback else ""
    again = f" for attempt {call.attempts + 1}" if call.attempts and not call.fallback else ""
    message = (
        f"The step '{call.step}' calls {which}'{call.use.tool.name}', which could reach outside, "
        f"and has no stand-in{again}. Give it one under `outputs` or `errors`."
    )
    return Fault(("outputs",), message)

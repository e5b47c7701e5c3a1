"""What the scheduler asks to have called, and what can come of it."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.core.definition.plan import ToolUse
from engine.core.definition.usage import Usage, ignore_usage
from engine.core.errors import InvalidInput, OutcomeUnknown, TooLarge, ToolError, printable
from engine.core.events import WantedEvent
from engine.core.secrets import redact_message
from engine.core.values import JsonObject

_LONGEST_MESSAGE = 4000
_LONGEST_TRACEBACK = 16_000


@dataclass(slots=True, eq=False, kw_only=True)
class Call:
    """One attempt of one step. It is a snapshot, and may leave the scheduler's thread."""

    run_id: str
    user_id: object
    flow: str
    step: str
    use: ToolUse
    input: str
    dependency_digest: str | None
    epoch: int
    attempts: int
    """How many had ended before this one."""
    fallback: bool
    missing: dict[str, str]
    shared_data: str | None
    memo: JsonObject | None
    started_at: float
    feedback: Sequence[JsonObject] = ()
    key_epoch: int | None = None
    """The epoch that its idempotency key is made from, if that is not `epoch`."""
    whole_input: str | None = None
    """What the tool gets in place of `input`, where the step stores only its own part of that."""
    on_usage: Callable[[ToolUse, Usage], None] = ignore_usage
    """Gets each request to a model that the call reports, on the call's thread."""


@dataclass(slots=True)
class SharedChanges:
    """The keys of the run's `shared_data` that an attempt wrote or removed."""

    written: JsonObject
    removed: list[str]


@dataclass(slots=True)
class Succeeded:
    output: str
    cached: bool = False
    shared: SharedChanges | None = None


@dataclass(slots=True)
class Paused:
    """The tool raised `HumanInterventionRequired`."""

    prompt: str
    proposal: JsonObject | None
    confidence: object
    shared: SharedChanges | None = None


@dataclass(slots=True)
class Postponed:
    """The attempt raised `Deferred`. It resumes after `seconds`, and does not count as an attempt yet."""

    seconds: float
    memo: JsonObject
    event: WantedEvent | None = None
    """If set, the attempt resumes when this event has come or its time is up, and not after `seconds`."""


@dataclass(slots=True)
class Interrupted:
    """The attempt was lost through no fault of its own, as if its worker had died."""


@dataclass(slots=True)
class NotBegun:
    """The call was given up before the tool was entered, so it is certain to have had no effect."""


@dataclass(frozen=True, slots=True)
class Failed:
    kind: str
    message: str
    retryable: bool | None = False
    traceback: str | None = None
    retry_after: float = 0
    in_doubt: bool = False
    """The call may have taken effect. With `retryable=True`, repeating it is safe all the same."""

    @classmethod
    def by(cls, error: BaseException) -> "Failed":
        """Any exception, in a form that can always be stored."""
        if isinstance(error, InvalidInput):
            return cls("too_large" if isinstance(error, TooLarge) else "validation", _storable(error))
        trace = printable(redact_message("".join(traceback.format_exception(error))))[-_LONGEST_TRACEBACK:]
        if isinstance(error, ToolError):
            wait = error.retry_after if isinstance(error.retry_after, int | float) else 0
            retryable = None if error.retryable is None else bool(error.retryable)
            in_doubt = isinstance(error, OutcomeUnknown)
            return cls(
                _storable(error.kind), _storable(error), retryable, trace, wait if wait > 0 else 0, in_doubt
            )
        return cls("exception", f"{type(error).__name__}: {_storable(error)}".removesuffix(": "), None, trace)

    def as_json(self) -> JsonObject:
        error = {"kind": self.kind, "message": self.message, "retryable": self.retryable is not False}
        return error | {"traceback": self.traceback} if self.traceback else error


Outcome = Succeeded | Paused | Postponed | Interrupted | NotBegun | Failed


def _storable(described: object) -> str:
    try:
        text = printable(redact_message(str(described)))
    except Exception:
        return "(The error could not describe itself.)"
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"

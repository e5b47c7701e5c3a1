"""Exceptions: refusals of a request, failures of a step, and the signals that pause one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any


class ToolsNodeError(Exception):
    """The base of every error that ToolsNode raises on purpose. Its text is fit to show."""


@dataclass(frozen=True, slots=True)
class Rule:
    """The rule that a value broke, from which a page makes a sentence in its own language."""

    keyword: str
    """A JSON Schema keyword, such as `minimum`, or the name of a limit."""
    limit: Any = None
    """The keyword's value. For `additionalProperties`, the names that were not expected."""
    below: tuple[str | int, ...] = ()
    """Where in the faulty value it was broken, if the fault is that of an `anyOf` around that place."""


@dataclass(frozen=True, slots=True)
class Fault:
    """One thing wrong with a value or a definition, and where."""

    path: tuple[str | int, ...]
    message: str
    line: int | None = None
    rule: Rule | None = field(default=None, compare=False)

    @property
    def place(self) -> str:
        """The path as people write it: `nodes.score.needs[0]`."""
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return printable("".join(parts).removeprefix("."))

    def __str__(self) -> str:
        where = [f"line {self.line}"] if self.line else []
        return ": ".join(filter(None, [*where, self.place, printable(self.message)]))


class InvalidInput(ToolsNodeError):
    """A value or a definition was refused. `faults` has every reason."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults = faults

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class TooLarge(InvalidInput):
    """A value is past a size limit."""


class NotFound(ToolsNodeError):
    """There is no such flow, run or task."""


class Forbidden(ToolsNodeError):
    """The user may not do this."""


class Conflict(ToolsNodeError):
    """The request lost a race, or rests on state that has since changed."""


class Unreadable(Conflict):
    """This process cannot read all of a stored definition, so it leaves the action to one that can."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(
            f"This version of ToolsNode cannot read the flow's definition, so nothing was done. {faults[0]}"
        )


class ToolError(ToolsNodeError):
    """A step's attempt failed.

    `retryable=False` skips the remaining attempts. `retryable=True` also vouches that nothing
    happened, so that even a `once` tool is tried again. Left out, the error counts as any other.
    `retry_after` is the least number of seconds to wait before the next attempt.
    """

    def __init__(
        self,
        message: str = "",
        retryable: bool | None = None,
        *,
        kind: str = "tool_error",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.retryable = retryable
        self.kind = kind
        self.retry_after = retry_after


class OutcomeUnknown(ToolError):
    """The call may or may not have taken effect. For a `once` tool, a person finds out.

    `safe_to_repeat` vouches that the service takes a repeat for the same call, as by an idempotency key.
    The step is then retried while attempts remain, and a person finds out only if none succeeds.
    """

    def __init__(self, message: str, *, kind: str = "unknown_outcome", safe_to_repeat: bool = False) -> None:
        super().__init__(message, retryable=safe_to_repeat or None, kind=kind)


class HumanInterventionRequired(BaseException):
    """Pauses the step and asks a person. No `except Exception` can swallow it."""

    def __init__(
        self, prompt: str = "", output: dict[str, Any] | None = None, confidence: float | None = None
    ) -> None:
        super().__init__(prompt)
        self.prompt = prompt
        self.output = output
        self.confidence = confidence


class Deferred(BaseException):
    """Puts the attempt off for some seconds, without counting it and without occupying a worker.

    `memo` is stored, and merged into `context.memo` when the attempt is made again.
    """

    def __init__(self, seconds: float, memo: dict[str, Any] | None = None) -> None:
        super().__init__(seconds)
        self.seconds = float(seconds)
        self.memo = memo or {}


def printable(text: str) -> str:
    """The text with lone surrogates spelled out, so that it can be encoded."""
    return text.encode(errors="backslashreplace").decode()


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """A sentence for a name that does not exist, with the nearest that does."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f"Unknown {what} '{name}'." + (f" Did you mean '{nearest[0]}'?" if nearest else "")

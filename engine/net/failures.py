"""Builds the errors of calls to other systems. They differ in whether the call may have taken effect."""

from engine.core.errors import OutcomeUnknown, ToolError, printable
from engine.core.secrets import redact_message

_LONGEST_EXCERPT = 500


def refused(message: str, kind: str = "validation") -> ToolError:
    """A permanent failure: another attempt would end the same way."""
    return ToolError(message, retryable=False, kind=kind)


def misconfigured(message: str) -> ToolError:
    return refused(message, "configuration")


def not_done(message: str, kind: str = "connection", retry_after: float | None = None) -> ToolError:
    """Nothing can have happened, so even a `once` step may be tried again."""
    return ToolError(message, retryable=True, kind=kind, retry_after=retry_after)


def maybe_done(
    message: str, *, once: bool, kind: str = "connection", retry_after: float | None = None
) -> ToolError:
    """The other side may have acted: a `once` step goes to a person, and any other may be tried again."""
    if once:
        error = OutcomeUnknown(f"{message.rstrip('.')}. The call may have taken effect.")
        error.retry_after = retry_after
        return error
    return ToolError(message, kind=kind, retry_after=retry_after)


def excerpt(output: object, *, end: bool = False) -> str:
    """Returns the start or end of another program's text.

    Secrets are masked first, since a cut could split one.
    """
    text = (
        output.decode(errors="replace") if isinstance(output, bytes) else str(output) or type(output).__name__
    )
    text = printable(redact_message(text)).strip()
    if len(text) <= _LONGEST_EXCERPT:
        return text
    return f"…{text[-_LONGEST_EXCERPT:]}" if end else f"{text[:_LONGEST_EXCERPT]}…"

"""Opens the attachments that a built-in tool will send, and stores the files that it gets back."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from django.conf import settings

from engine.core.attachments import Content, OpenAttachment
from engine.core.definition.context import ExecutionContext
from engine.core.errors import InvalidInput, ToolError
from engine.core.limits import LIMITS
from engine.core.secrets import redact_message
from engine.core.values import JsonObject
from engine.net.failures import excerpt, maybe_done, not_done, refused


@dataclass(frozen=True, slots=True)
class TotalLimit:
    """How many bytes one call's attachments may have together."""

    most: int
    setting: str

    @classmethod
    def of(cls, setting: str) -> "TotalLimit":
        return cls(getattr(settings, setting), setting)

    @classmethod
    def usual(cls) -> "TotalLimit":
        return cls(LIMITS.max_attachment_bytes, "TOOLSNODE_MAX_ATTACHMENT_BYTES")

    def check(self, total: int, name: str) -> None:
        if total > self.most:
            limit = f"the limit of {self.most:,} ({self.setting})"
            raise refused(f"With '{name}', the files have {total:,} bytes, over {limit}.", "too_large")


def check_count(count: int) -> None:
    if count > (most := settings.TOOLSNODE_CALL_ATTACHMENTS):
        message = f"There are more files than the limit of {most:,} (TOOLSNODE_CALL_ATTACHMENTS)."
        raise refused(message, "too_large")


def refused_input(field: str, why: object) -> ToolError:
    """The scheduler knows by this kind and this beginning that the call had no effect."""
    return refused(f"input.{field}: {why}", "validation")


@asynccontextmanager
async def open_all(
    context: ExecutionContext, references: Sequence[JsonObject], field: str, limit: TotalLimit
) -> AsyncIterator[list[OpenAttachment]]:
    """Use it before anything is sent: each of its errors says that the call has had no effect."""
    async with AsyncExitStack() as stack:
        files, total = [], 0
        try:
            check_count(len(references))
            for reference in references:
                files.append(file := await stack.enter_async_context(context.open(reference)))
                limit.check(total := total + file.size, file.name)
                _check_whole(file)
        except Exception as error:
            if isinstance(error, ToolError) and error.retryable is False:
                raise refused_input(field, error) from None
            message = f"An attachment cannot be read, so nothing was sent: {excerpt(error)}"
            raise not_done(message, "storage") from None
        yield files


def _check_whole(file: OpenAttachment) -> None:
    with file.path.open("rb") as opened:
        if (size := opened.seek(0, 2)) != file.size:
            raise refused(f"The stored file '{file.name}' has {size:,} bytes, and should have {file.size:,}.")


async def attach_result(context: ExecutionContext, data: Content, name: str, *, once: bool) -> JsonObject:
    """Stores a file that a call gave. The storage's own errors would say that the call had no effect."""
    try:
        return await context.attach(data, name := redact_message(name))
    except Exception as error:
        raise not_stored(f"'{excerpt(name)}'", error, once=once) from None


def not_stored(what: str, error: Exception, *, once: bool) -> ToolError:
    message = f"The call was made, but {what} could not be stored: {excerpt(error)}"
    if not once and isinstance(error, InvalidInput):
        return refused(message, "too_large")
    if not once and isinstance(error, ToolError) and error.retryable is False:
        return refused(message, error.kind)
    return maybe_done(message, once=once, kind="storage")

"""How the storage of attachments fails."""

from engine.core.errors import ToolError


class StorageUnavailable(ToolError):
    """The storage is down, full or not the installation's. A request gets a 503, and a step may be retried.

    It does not vouch that nothing happened: a `once` tool may have had its effect before it stored a file.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(f"The storage of attachments is not available: {reason}", kind="storage")


class MissingBytes(ToolError):
    """An attachment has a row, but the storage lacks its file, or part of it."""

    def __init__(self, name: str) -> None:
        message = f"The file '{name}' is missing from the storage of attachments, or is cut short there."
        super().__init__(message, retryable=False, kind="missing_attachment")

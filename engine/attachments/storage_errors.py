"""How the storage of attachments fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.core.errors import ToolError


class StorageUnavailable(ToolError):
    """The storage is down, full or not the installation's. A request gets a 503, and a step may be retried.

    It does not vouch that nothing happened: a `once` tool may have had its effect before it stored a file.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(f"The storage of attachments is not available: {reason}", kind="storage")


class WrongStorage(StorageUnavailable):
    def __init__(self) -> None:
        super().__init__(
            "this process does not see the one that holds the installation's files. Give every server and "
            "worker the same TOOLSNODE_STORAGE_URL: a folder that they all share, or S3. To change the "
            "storage, run `toolsnode move --from-storage OLD`."
        )


class MissingBytes(ToolError):
    """An attachment has a row, but the storage lacks its file, or part of it."""

    def __init__(self, name: str) -> None:
        message = f"The file '{name}' is missing from the storage of attachments, or is damaged there."
        super().__init__(message, retryable=False, kind="missing_attachment")


@contextmanager
def storage_failures() -> Iterator[None]:
    """Turns an `OSError` into `StorageUnavailable`. The text names no path, since any user may see it."""
    try:
        yield
    except OSError as error:
        raise StorageUnavailable(f"{error.strerror or type(error).__name__}.") from error

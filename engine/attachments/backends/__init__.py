"""The two Django storages that can hold attachments: a folder and S3."""

from collections.abc import Generator
from typing import IO, Protocol, cast

from django.core.files.storage import storages

CHUNK_BYTES = 256 * 1024


class Backend(Protocol):
    """A file that is not there is a `FileNotFoundError`. Any other failure is another `OSError`."""

    def save(self, name: str, content: IO[bytes]) -> str:
        """Writes or replaces the whole file in one step. Once it returns, a power cut loses nothing."""

    def size(self, name: str) -> int: ...

    def stream(self, name: str, start: int = 0, end: int | None = None) -> Generator[bytes, None, None]:
        """The file's bytes. One that stops before `end` counts as not there."""

    def delete_folder(self, name: str) -> None: ...


def configured_backend() -> Backend:
    return cast(Backend, storages["attachments"])


def read_small_file(backend: Backend, name: str) -> bytes | None:
    try:
        return b"".join(backend.stream(name))
    except FileNotFoundError:
        return None

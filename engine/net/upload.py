"""A request's body that is read from files while it is sent."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path

CHUNK_BYTES = 3 * 128 * 1024
"""A multiple of three, so that the base64 of a file's chunks can be joined."""


@dataclass(frozen=True, slots=True)
class Upload:
    size: int
    chunks: Callable[[], Generator[bytes, None, None]]
    """Gives the body from its start, since a redirect sends it again. Iterating may block."""


def chunks_of(path: Path) -> Generator[bytes, None, None]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk

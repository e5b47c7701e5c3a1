"""The stored form of a model: named arrays of numbers, which no library upgrade makes unreadable."""

import io
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def write_arrays(arrays: Arrays, *, compressed: bool = True) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def read_arrays(stored: bytes) -> Arrays:
    with np.load(io.BytesIO(stored), allow_pickle=False) as archive:
        return dict(archive)


def pack_texts(texts: list[str]) -> NDArray[np.uint8]:
    """Texts as the bytes of their JSON. NumPy's own text arrays drop a trailing NUL."""
    return np.frombuffer(json.dumps(texts).encode(), np.uint8)


def unpack_texts(array: NDArray[np.uint8]) -> list[str]:
    texts: list[str] = json.loads(array.tobytes())
    return texts

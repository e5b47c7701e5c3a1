"""Removes runs' content from the engine's tables and storage. `review.erasure` adds its own, and leads."""

from engine.attachments.storage_errors import StorageUnavailable
from engine.erasure.runs import (
    Erased,
    erase_runs,
    finish_erasure,
    locked_for_erasure,
    refusals,
    require_eraser,
    runs_to_erase,
)
from engine.erasure.vectors import remove_vectors
from engine.subjects.reading import other_spellings

__all__ = [
    "Erased",
    "StorageUnavailable",
    "erase_runs",
    "finish_erasure",
    "locked_for_erasure",
    "other_spellings",
    "refusals",
    "remove_vectors",
    "require_eraser",
    "runs_to_erase",
]

"""Stored bytes, to which values refer. A run holds an attachment if it has a `RunAttachment` row for it."""

from engine.attachments.storage import local_file, store

__all__ = ["local_file", "store"]

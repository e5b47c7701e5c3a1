"""Stored bytes, to which values refer. A run holds an attachment if it has a `RunAttachment` row for it."""

from engine.attachments.links import give_to_run, held_by_runs, link_runs, lock_attachments
from engine.attachments.readers import readable_attachment, readable_attachments, upload
from engine.attachments.references import admit_answer, admit_references, check_references
from engine.attachments.storage import local_file, store

__all__ = [
    "admit_answer",
    "admit_references",
    "check_references",
    "give_to_run",
    "held_by_runs",
    "link_runs",
    "local_file",
    "lock_attachments",
    "readable_attachment",
    "readable_attachments",
    "store",
    "upload",
]

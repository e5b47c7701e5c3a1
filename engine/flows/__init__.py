"""Flows and their versions: checking, publishing, drafts, the editor, and what a worker needs to run one."""

from engine.flows import versions
from engine.flows.editing.document import Document
from engine.flows.thresholds import withdrawn_now

__all__ = ["Document", "versions", "withdrawn_now"]

"""The audit log: who decided, reran, cancelled or published what, and whose access changed."""

from engine.audit_log.entries import EVENTS, entry, record

__all__ = ["EVENTS", "entry", "record"]

"""Audit log entries about a run."""

from typing import Any

from engine import audit_log
from engine.actors import Actor
from engine.flows import versions
from engine.models import AuditEntry
from engine.transitions.records import RunRecord


def entry_on_run(event: str, by: Actor, run: RunRecord, subject: str = "", **details: Any) -> AuditEntry:
    """An unsaved entry."""
    return audit_log.entry(
        event, by, subject, flow=versions.label_of(run.version_id)[0], run=run.id, **details
    )


def record_on_run(event: str, by: Actor, run: RunRecord, subject: str = "", **details: Any) -> None:
    entry_on_run(event, by, run, subject, **details).save()

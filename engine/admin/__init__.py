"""Importing a module registers its models with the admin."""

from engine.admin import audit_log, examples, flows, outbox, triggers

__all__ = ["audit_log", "examples", "flows", "outbox", "triggers"]

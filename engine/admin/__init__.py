"""Importing a module registers its models with the admin."""

from engine.admin import examples, flows, journal, outbox, triggers

__all__ = ["examples", "flows", "journal", "outbox", "triggers"]

"""Importing a module registers its models with the admin."""

from engine.admin import examples, flows

__all__ = ["examples", "flows"]

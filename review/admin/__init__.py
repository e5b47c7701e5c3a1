"""Importing a module registers its models with the admin."""

from review.admin import queues

__all__ = ["queues"]

"""Leases due runs, calls their tools and commits the results."""

from engine.runner.batch import execute_batch
from engine.runner.embedded import EmbeddedRunner, start_embedded

__all__ = ["EmbeddedRunner", "execute_batch", "start_embedded"]

"""What schedules tell the `review` app."""

from collections.abc import Callable
from typing import Literal

from engine.hooks.review import Hook

SkipReason = Literal["missed", "refused"]
"""No worker was running at that time, or the flow refused the start."""

skipped: Hook[Callable[[str, str, SkipReason], None]] = Hook()
"""Takes the names of a schedule and of its flow, in the transaction that passes over one or more times."""

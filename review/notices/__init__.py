"""Sends notices to a queue's channels: digests of tasks and of alerts, and any passed to `notify`."""

from review.notices.notice import Line, Notice, notify

__all__ = ["Line", "Notice", "notify"]

"""Sends notices to a queue's channels: digests of new and overdue tasks, and any passed to `notify`."""

from review.notices.notice import Line, Notice, notify

__all__ = ["Line", "Notice", "notify"]

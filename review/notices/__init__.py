"""Tells a queue's channels of its new and overdue tasks, and of whatever else other code has to say."""

from review.notices.notice import Line, Notice, notify

__all__ = ["Line", "Notice", "notify"]

"""Erasing a subject or a run."""

from review.erasure.erasing import Report, erase

__all__ = ["Report", "erase"]

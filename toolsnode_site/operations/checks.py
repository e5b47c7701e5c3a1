"""Refuses, as a command starts, what would otherwise go wrong in the middle of a run."""

import math
import os
import sqlite3

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from engine.core.errors import ToolError
from engine.credentials import connection_names

_MAY_BE_ZERO = {"TOOLSNODE_ATTACHMENT_GRACE_SECONDS", "TOOLSNODE_GRACE_SECONDS", "TOOLSNODE_PROXIES"}
_OLDEST_SQLITE = (3, 35)
"""The first with `RETURNING`."""


def check_sqlite() -> None:
    if not settings.TOOLSNODE_CLUSTER and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed, found = (".".join(map(str, each)) for each in (_OLDEST_SQLITE, sqlite3.sqlite_version_info))
        raise ImproperlyConfigured(
            f"Embedded mode needs SQLite {needed} or newer, and this Python has {found}. "
            "Use a Python with a newer one, or set DATABASE_URL and REDIS_URL for cluster mode."
        )


def check_numbers() -> None:
    for name, text in os.environ.items():
        value = getattr(settings, name, None) if name.startswith("TOOLSNODE_") else None
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        try:
            # django-environ drops letters from a decimal, and would read "5m" as five seconds.
            is_valid = float(text) == value and 0 <= value < math.inf and (value > 0 or name in _MAY_BE_ZERO)
        except ValueError:
            is_valid = False
        if not is_valid:
            least = "of 0 or more" if name in _MAY_BE_ZERO else "above 0"
            raise ImproperlyConfigured(f"{name} must be a number {least}, in plain digits, not '{text}'.")


def check_connections() -> None:
    for name in connection_names():
        from engine.net.base_address import base_address  # It loads httpx.

        try:
            base_address(name)
        except ToolError as error:
            raise ImproperlyConfigured(str(error)) from None

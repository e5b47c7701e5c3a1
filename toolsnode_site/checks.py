"""Refuses, as a command starts, numbers that would otherwise go wrong in the middle of a run."""

import math
import os

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

_MAY_BE_ZERO = {"TOOLSNODE_GRACE_SECONDS", "TOOLSNODE_PROXIES"}


def check_numbers() -> None:
    for name, text in os.environ.items():
        value = getattr(settings, name, None) if name.startswith("TOOLSNODE_") else None
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        try:
            # django-environ drops letters from a decimal, and would read "5m" as five seconds.
            sound = float(text) == value and 0 <= value < math.inf and (value > 0 or name in _MAY_BE_ZERO)
        except ValueError:
            sound = False
        if not sound:
            least = "of 0 or more" if name in _MAY_BE_ZERO else "above 0"
            raise ImproperlyConfigured(f"{name} must be a number {least}, in plain digits, not '{text}'.")

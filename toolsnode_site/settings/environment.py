"""Reads environment variables by type. A value that cannot be read is refused with its variable's name."""

from collections.abc import Callable
from typing import Any, TypeVar

import environ
from django.core.exceptions import ImproperlyConfigured

T = TypeVar("T")

_env = environ.Env()
_ON = ("1", "true", "yes", "on")
_OFF = ("", "0", "false", "no", "off")


def text(name: str) -> str:
    value: str = _env.str(name, default="")
    return value


def text_list(name: str) -> list[str]:
    """The entries of a comma-separated list, without the spaces around them."""
    return [entry.strip() for entry in _env.list(name, default=[])]


def integer(name: str, default: T) -> int | T:
    value: int | T = _number(_env.int, name, default)
    return value


def decimal(name: str, default: float) -> float:
    value: float = _number(_env.float, name, default)
    return value


def switch(name: str) -> bool:
    # `Env.bool` would read a misspelling as off.
    value = text(name).strip().lower()
    if value not in (*_ON, *_OFF):
        raise ImproperlyConfigured(f"{name} is '{value}'. Use on or off.")
    return value in _ON


def choice(name: str, *allowed: str) -> str:
    """One of `allowed`, in lower case. The first is the default."""
    value = text(name).strip().lower() or allowed[0]
    if value not in allowed:
        raise ImproperlyConfigured(f"{name} is '{value}'. Use one of: {', '.join(allowed)}.")
    return value


def json_object(name: str) -> dict[str, Any]:
    try:
        value = _env.json(name, default={})
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise ImproperlyConfigured(f"{name} must be a JSON object, keyed by name.")
    return value


def _number(read: Callable[..., Any], name: str, default: object) -> Any:
    try:
        return read(name, default=default)
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} has a value that cannot be read: {error}") from None

"""Keeps the operator's credentials out of whatever is stored or logged."""

from typing import Any, TypeVar

MASK = "[redacted]"
SHORTEST = 4
"""Masking anything shorter would garble ordinary text."""

_T = TypeVar("_T")
_secrets: list[str] = []


def conceal(*secrets: str) -> None:
    """Has `redact` mask these texts from now on."""
    wanted = {secret for secret in secrets if len(secret) >= SHORTEST}
    _secrets[:] = sorted({*_secrets, *wanted}, key=len, reverse=True)


def redact(value: _T) -> _T:
    """A text or a JSON value with every secret masked, in keys too."""
    masked: _T = _masked(value) if _secrets else value
    return masked


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        for secret in _secrets:
            value = value.replace(secret, MASK)
    elif isinstance(value, dict):
        return {_masked(key): _masked(child) for key, child in value.items()}
    elif isinstance(value, list | tuple):
        return [_masked(child) for child in value]
    return value

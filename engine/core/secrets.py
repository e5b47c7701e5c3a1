"""Keeps the operator's credentials out of whatever is stored or logged.

A weak secret, such as `admin`, also occurs in ordinary data, which masking would corrupt. So data keeps
it unless it is labelled as a secret there. In a message, which only people read, it is always masked.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

MASK = "[redacted]"
LINK_TOKEN_PREFIX = "tnl_"
"""Begins each secret in a page's address. Libraries log addresses, and mail servers quote them."""

_LINK_TOKEN = re.compile(LINK_TOKEN_PREFIX + "[0-9a-f]{16,}")
_SHORTEST_STRONG = 4
_LONGEST_WEAK = 15
_WORD_THEN_DIGITS = re.compile(r"([^\W\d]*)\d*")
_LABEL = r"(?i:password|passwd|pwd|secret|token|api[-_ ]?key|credential|authorization)"
_LABELLED_KEY = re.compile(rf"{_LABEL}$")
_BEFORE_SECRET = rf"""{_LABEL}["']?\s{{0,3}}[:=]\s{{0,3}}["']?|(?i:bearer)\s"""

_T = TypeVar("_T")
_secrets: list[str] = []
_weak_secrets: list[str] = []


def conceal(*secrets: str) -> None:
    """Has these texts masked from now on, wherever they occur."""
    _secrets[:] = sorted({*_secrets, *filter(None, secrets)}, key=len, reverse=True)


def conceal_weak(*secrets: str) -> None:
    """Has these texts masked from now on, in messages and where data labels them as secrets."""
    _weak_secrets[:] = sorted({*_weak_secrets, *filter(None, secrets)}, key=len, reverse=True)


def is_weak(secret: str) -> bool:
    """Whether it may occur in data by chance: it is tiny, a word, a number, or a word and then a number."""
    if len(secret) > _LONGEST_WEAK or not (found := _WORD_THEN_DIGITS.fullmatch(secret)):
        return len(secret) < _SHORTEST_STRONG
    word = found[1]
    return len(secret) < _SHORTEST_STRONG or word in (word.lower(), word.upper(), word.capitalize())


def redact(data: _T) -> _T:
    """A text or a JSON value with every secret masked, in keys too. For data that a flow will use."""
    masked: _T = _each_text(data, _mask_data) if _secrets or _weak_secrets else data
    return masked


def redact_message(message: _T) -> _T:
    """For errors and logs: `redact`, links' tokens, and each weak secret that stands as a whole word."""
    message = redact(message)
    if isinstance(message, str) and LINK_TOKEN_PREFIX in message:
        message = cast(_T, _LINK_TOKEN.sub(MASK, message))
    for secret in _weak_secrets:
        message = redact_word(message, secret)
    return message


def redact_word(value: _T, secret: str) -> _T:
    """Masks one secret where it is a whole word. Masking a tiny one would only garble the text."""
    masked: _T = _each_text(value, partial(_mask_word, secret)) if len(secret) >= _SHORTEST_STRONG else value
    return masked


def _each_text(value: Any, mask: Callable[[str, object], str], key: object = None) -> Any:
    if isinstance(value, str):
        return mask(value, key)
    if isinstance(value, dict):
        return {_each_text(name, mask): _each_text(child, mask, name) for name, child in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(child, mask, key) for child in value]
    return value


def _mask_data(text: str, key: object) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    for secret in _weak_secrets:
        if text == secret and isinstance(key, str) and _LABELLED_KEY.search(key):
            return MASK
        if secret in text:
            text = re.sub(rf"({_BEFORE_SECRET}){re.escape(secret)}(?!\w)", rf"\1{MASK}", text)
    return text


def _mask_word(secret: str, text: str, key: object) -> str:
    return re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text) if secret in text else text

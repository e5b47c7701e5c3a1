"""Refuses JSON text that would take too much memory, before any of it is parsed.

Parsed, three bytes such as `{},` take over seventy, so a limit on bytes alone bounds little.
"""

from typing import Any

from engine.core.errors import Fault, Rule, TooLarge
from engine.core.limits import LIMITS
from engine.core.values import load

_CHUNK = 256 * 1024


def load_bounded(text: str, *path: str | int) -> Any:
    """`load` for text from outside. It may also raise `TooLarge`."""
    check_parsed_size(text, *path)
    return load(text)


def check_parsed_size(text: str | bytes, *path: str | int) -> None:
    """Counts keys and values by the punctuation outside strings, and stops at the limit."""
    if len(text) <= min(LIMITS.max_parsed_values, LIMITS.max_value_bytes):
        return
    count = string_bytes = 0
    in_string, escape = False, b""
    for start in range(0, len(text), _CHUNK):
        part = text[start : start + _CHUNK]
        chunk = escape + (part.encode(errors="replace") if isinstance(part, str) else part)
        chunk = chunk.replace(b"\\\\", b"_").replace(b'\\"', b"_")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        pieces = chunk.split(b'"')
        outside = b"".join(pieces[in_string::2])
        count += sum(map(outside.count, (b",", b":", b"[", b"{")))
        # An escape has up to six bytes, and stands for at least one.
        within_one_string = in_string and len(pieces) == 1
        string_bytes = string_bytes + len(chunk) - 5 * chunk.count(b"\\") if within_one_string else 0
        in_string ^= len(pieces) % 2 == 0
        if count > LIMITS.max_parsed_values:
            message = f"It has more keys and values than {LIMITS.describe('max_parsed_values')}."
        elif string_bytes > LIMITS.max_value_bytes:
            message = f"A text in it has more bytes than {LIMITS.describe('max_value_bytes')}."
        else:
            continue
        raise TooLarge(Fault(path, message, rule=Rule("max_value_bytes", LIMITS.max_value_bytes)))


def check_length_of_texts(value: Any, *path: str | int) -> None:
    """Refuses a parsed value whose texts alone are over the limit on its size.

    `encode` would refuse it too, but only after making a copy that can take four bytes a character.
    """
    room, pending = LIMITS.max_value_bytes, [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            if (room := room - len(item)) < 0:
                message = f"It has more bytes than {LIMITS.describe('max_value_bytes')}."
                raise TooLarge(Fault(path, message, rule=Rule("max_value_bytes", LIMITS.max_value_bytes)))
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, dict):
            pending += (*item, *item.values())

"""Bytes to lines of text, in the one encoding that the user named."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from engine.core.errors import InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.tabular.problems import problem, refusal

_LONGEST_ROW_FACTOR = 4
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def opened_text(file: IO[bytes], encoding: str | None) -> Iterator[IO[str]]:
    """The file from its start. Pass what is read through `checked`, which can then name the bad line."""
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding or "utf-8-sig", errors="surrogateescape", newline="")
    except (LookupError, ValueError):
        raise refusal("unknown_encoding", encoding=repr(encoding)) from None
    try:
        yield text
    except UnicodeError:
        raise _undecodable(encoding, None) from None
    finally:
        if not text.closed:
            text.detach()


def checked(text: str, line: int, encoding: str | None) -> str:
    """Text that starts on this line, without a byte-order mark, or `InvalidInput` if it did not decode."""
    if bad := _UNDECODED.search(text):
        raise _undecodable(encoding, line + text.count("\n", 0, bad.start()))
    return text.removeprefix("\ufeff")


def lines_of(text: IO[str], encoding: str | None) -> Iterator[str]:
    most = longest_row()
    for number, line in enumerate(iter(partial(text.readline, most + 1), ""), 1):
        check_row_length(line, number)
        yield checked(line, number, encoding)


def longest_row() -> int:
    return _LONGEST_ROW_FACTOR * LIMITS.max_value_bytes


def check_row_length(text: str, line: int) -> None:
    """Refuses the file if a row is too long even to be read and reported as a bad one."""
    if len(text) > longest_row():
        most = LIMITS.max_value_bytes
        raise TooLarge(problem("long_line", line=line, factor=_LONGEST_ROW_FACTOR, most=f"{most:,}"))


def _undecodable(encoding: str | None, line: int | None) -> InvalidInput:
    return refusal("encoding", line, encoding=encoding or "UTF-8")

"""JSON Lines, and JSON: a list of objects, read one object at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from engine.core.errors import TooLarge
from engine.core.parsing import check_parsed_size, load_bounded
from engine.core.values import type_name
from engine.tabular.columns import Columns
from engine.tabular.layout import Layout
from engine.tabular.problems import problem, refusal
from engine.tabular.records import Options, Row
from engine.tabular.text import check_row_length, checked, lines_of, opened_text

_CHUNK = 64 * 1024
_LARGEST_CHUNK = 1024 * 1024
_LONGEST_TOKEN = 20
"""The parser reports a word or an escape that is cut short at its start, which is no further from the end."""
_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


def json_lines_rows(file: IO[bytes], columns: Columns, options: Options, layout: Layout) -> Iterator[Row]:
    layout.lines = {}
    with opened_text(file, options.encoding) as text:
        for line, source in enumerate(lines_of(text, options.encoding), 1):
            if source.strip():
                try:
                    yield _row(line, load_bounded(source), columns)
                except TooLarge as error:
                    yield Row(line, {}, cells={"line": source.strip()}).refused(*error.faults)
                except (ValueError, RecursionError) as error:
                    row = Row(line, {}, cells={"line": source.strip()})
                    yield row.refused(problem("bad_json", reason=_reason(error)))
            else:
                layout.note("blank", line)


def json_rows(file: IO[bytes], columns: Columns, options: Options) -> Iterator[Row]:
    """The objects of a list, or objects that follow one another."""
    with opened_text(file, options.encoding) as text:
        cursor = _JsonScanner(text, options.encoding)
        in_list = cursor.skip("[")
        while not (cursor.skip("]") if in_list else cursor.at_end()):
            yield _row(*cursor.value(), columns)
            cursor.skip(",")
        if not cursor.at_end():
            raise refusal("after_list", cursor.line)


def _row(line: int, value: Any, columns: Columns) -> Row:
    if not isinstance(value, dict):
        return Row(line, {}, cells={"line": value}).refused(problem("not_object", type=type_name(value)))
    values = {}
    for key, cell in value.items():
        if (field := columns.take(key)) in values:
            return Row(line, {}, cells=value).refused(problem("repeated_key", name=repr(field)))
        if field:
            values[field] = cell
    return Row(line, values, cells=values)


def _reason(error: Exception) -> object:
    return "It is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)


class _JsonScanner:
    """A place in a text that is read a piece at a time."""

    def __init__(self, text: IO[str], encoding: str | None) -> None:
        self._text, self._encoding = text, encoding
        self._buffer, self._at = "", 0
        self.line = 1

    def at_end(self) -> bool:
        """Passes over white space, and says whether that was all."""
        while True:
            if space := _SPACE.match(self._buffer, self._at):
                self._move(space.end())
            if self._at < len(self._buffer):
                return False
            if not self._read_more():
                return True

    def skip(self, mark: str) -> bool:
        found = not self.at_end() and self._buffer[self._at] == mark
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        line = self.line
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except (ValueError, RecursionError) as error:
                if self._may_be_cut_short(error) and self._read_more():
                    continue
                self._move(getattr(error, "pos", self._at))
                raise refusal("bad_json", self.line, reason=_reason(error)) from None
            self._move(end)
            return line, value

    def _may_be_cut_short(self, error: Exception) -> bool:
        if not isinstance(error, json.JSONDecodeError):
            return False
        return error.msg.startswith("Unterminated") or error.pos >= len(self._buffer) - _LONGEST_TOKEN

    def _move(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        rest = self._buffer[self._at :]
        check_row_length(rest, self.line)
        try:
            check_parsed_size(rest)
        except TooLarge as error:
            raise TooLarge(replace(error.faults[0], line=self.line)) from None
        if more := self._text.read(min(max(_CHUNK, len(rest)), _LARGEST_CHUNK)):
            self._buffer, self._at = checked(rest + more, self.line, self._encoding), 0
        return bool(more)

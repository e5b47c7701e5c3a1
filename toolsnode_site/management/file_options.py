"""The options by which `run --file` and `examples import` read a file, and what they say of the reading."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from engine.core.errors import Fault, printable
from engine.tabular import Layout, Options
from engine.tabular.layout import SEPARATOR_WORDS

LAYOUT_OPTIONS = ("encoding", "sheet", "header_line", "separator", "skip_hidden_rows")
_FLAGS = {
    "encoding": "--encoding, such as cp1252, gb18030 or utf-16",
    "several_sheets": "--sheet",
    "no_such_line": "--header-line",
    "missing_column": "{column}, --header-line",
    "repeated_column": "{column}, with its number: 'NAME (2)'",
    "total": "--skip-bad-rows, --read-totals",
    "ambiguous_number": "--decimal",
    "ambiguous_date": "--date-order",
}


def add_layout_options(add: Callable[..., object]) -> None:
    add("--encoding", help="if the file is not UTF-8, such as cp1252 or gb18030")
    add("--sheet", metavar="NAME", help="the workbook's sheet to read")
    add("--header-line", type=_line, metavar="N", help="the line or row that names the columns")
    add("--separator", type=_separator, metavar="CHARACTER", help="one character, tab, or none")
    add("--skip-hidden-rows", action="store_true", help="pass over the rows that the sheet hides")


def options_of(given: Mapping[str, Any], columns: Mapping[str, str], *more: str) -> Options:
    chosen = {key: given[key] for key in (*LAYOUT_OPTIONS, *more)}
    texts: dict[str, Any] = {key: printable(value) for key, value in chosen.items() if isinstance(value, str)}
    return Options(columns=columns, **chosen | texts)


def reading_lines(layout: Layout) -> list[str]:
    choices = " ".join(f"{label}: {value}." for label, value in layout.choices())
    return [*filter(None, [choices]), *(f"{label}: {value}." for label, value in layout.remarks())]


def with_flags(faults: Iterable[Fault], column: str = "--column") -> str:
    """Each fault on a line, with the options that make the choice that it asks for."""
    flags = ((fault, _FLAGS.get(getattr(fault, "code", ""), "").format(column=column)) for fault in faults)
    return "\n".join(f"{fault} ({flag})" if flag else str(fault) for fault, flag in flags)


def _line(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**9):
        raise ArgumentTypeError("lines are counted from 1")
    return int(text)


def _separator(text: str) -> str:
    separator = SEPARATOR_WORDS.get(text.lower(), text).replace("\\t", "\t")
    if len(separator) != 1 or separator in '"\r\n' or printable(separator) != separator:
        raise ArgumentTypeError("give one character other than a quote, or the word tab or none")
    return separator

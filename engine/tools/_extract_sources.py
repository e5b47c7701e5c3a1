"""Finds the values of a language model's answer in the document."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from engine.core.definition.dotted_paths import children, leaves
from engine.core.values import JsonObject
from engine.documents import Document, Line
from engine.extraction import Source, locate


def sources_of(document: Document, values: JsonObject) -> dict[str, Source]:
    """By dotted path. A value that is not found is left out."""
    found: dict[str, Source] = {}

    def visit(value: Any, places: list[Document], *path: str) -> None:
        """`places` are the parts of the document to look in, the likeliest first."""
        if isinstance(value, list):
            unused = document
            for index, item in children(value):
                row, unused = _take_row(unused, item)
                visit(item, [row, document], *path, index)
        elif isinstance(value, dict):
            for name, child in value.items():
                visit(child, places, *path, name)
        elif not isinstance(value, bool):
            sources = filter(None, (locate(place, value) for place in places))
            if source := next(sources, None):
                found[".".join(path)] = source

    visit(values, [document])
    return found


def _take_row(document: Document, item: Any) -> tuple[Document, Document]:
    """The lines that are level with the item's longest value, and all the others.

    A quantity or a price may be printed in many rows, and only the item's own row is its source.
    """
    longest = max((value for _, value in leaves(item)), key=lambda value: len(str(value)), default=None)
    anchor = None if longest is None or isinstance(longest, bool) else locate(document, longest)
    if anchor is None:
        return Document(()), document

    def is_level(page: int, line: Line) -> bool:
        return page == anchor.page and anchor.box[1] <= (line.box[1] + line.box[3]) / 2 <= anchor.box[3]

    return _only(document, is_level), _only(document, lambda page, line: not is_level(page, line))


def _only(document: Document, keep: Callable[[int, Line], bool]) -> Document:
    return Document(
        tuple(
            replace(page, lines=tuple(line for line in page.lines if keep(page.number, line)))
            for page in document.pages
        )
    )

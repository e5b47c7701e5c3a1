"""Finds the values of a language model's answer in the document."""

from dataclasses import replace
from typing import Any

from engine.core.definition.dotted_paths import children, leaves
from engine.core.values import JsonObject
from engine.documents.lines import Document, Line
from engine.extraction import Locator, Source


def sources_of(document: Document, values: JsonObject) -> dict[str, Source]:
    """By dotted path. A value that is not found is left out.

    A quantity or a price may be printed in many rows. So a list's item is first found by its longest value,
    and its other values are the ones nearest to that.
    """
    locator, found = Locator(document), dict[str, Source]()

    def visit(value: Any, near: Source | None, *path: str) -> None:
        taken: list[Source] = []
        for key, child in children(value):
            row = near
            if isinstance(value, list):
                longest = max((each for _, each in leaves(child)), key=lambda v: len(str(v)), default=None)
                if (row := locator.locate(longest, near)) in taken:  # Two items have the same description.
                    row = Locator(_without_rows(document, taken)).locate(longest, near) or row
                taken += [row] if row else []
            visit(child, row, *path, key)
        if source := locator.locate(value, near):
            found[".".join(path)] = source

    visit(values, None)
    return found


def _without_rows(document: Document, rows: list[Source]) -> Document:
    def is_free(page: int, line: Line) -> bool:
        middle = (line.box[1] + line.box[3]) / 2
        return not any(row.page == page and row.box[1] <= middle <= row.box[3] for row in rows)

    return Document(
        tuple(
            replace(page, lines=tuple(line for line in page.lines if is_free(page.number, line)))
            for page in document.pages
        )
    )

"""Any JSON value as HTML that a person can read. Its size is bounded, however large the value."""

import json
from itertools import islice
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from engine.core.attachments import is_reference
from engine.core.errors import printable
from engine.web.rendering.files import draw_file

MOST_VALUES = 400
MOST_CHARACTERS = 20_000
MOST_ENTRIES = 50
MOST_COLUMNS = 8
DEEPEST = 6
SHORT = 40

# Browsers drop or hide control characters, so each is shown as its Unicode picture.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}
_indented = json.JSONEncoder(ensure_ascii=False, indent=2, default=str)


def visible(text: str, most: int | None = None) -> str:
    cut = text if most is None or len(text) <= most else text[:most] + "…"
    return printable(cut).translate(_PICTURES)


def raw_json(value: Any, most: int = MOST_CHARACTERS) -> str:
    """Indented JSON, ending in an ellipsis if it was cut."""
    text = ""
    for chunk in _indented.iterencode(value):
        text += chunk
        if len(text) > most:
            break
    return visible(text, most)


def is_flat_object(value: Any) -> bool:
    return isinstance(value, dict) and not is_reference(value) and not any(map(_is_block, value.values()))


class ValueRenderer:
    """Draws one value, and counts what it has drawn against the bounds."""

    def __init__(self) -> None:
        self._values = MOST_VALUES
        self._characters = MOST_CHARACTERS

    def draw(self, value: Any, depth: int = 0) -> SafeString:
        self._values -= 1
        if is_reference(value):
            return draw_file(value)
        if not _is_block(value):
            return self._scalar(value)
        if depth >= DEEPEST or self._values < 0:
            return _more(len(value))
        if isinstance(value, dict):
            return self._object(value, depth)
        shown = value[:MOST_ENTRIES]
        if columns := _columns(shown):
            rows = [self._row(row, columns) for row in shown if self._values > 0]
            head = format_html_join("", "<th>{}</th>", ((visible(key, SHORT),) for key in columns))
            html = format_html(
                '<div class="scroll" tabindex="0"><table class="value-table"><thead><tr>{}</tr></thead>'
                "<tbody>{}</tbody></table></div>",
                head,
                format_html_join("", "<tr>{}</tr>", zip(rows)),
            )
        else:
            rows = [self.draw(item, depth + 1) for item in shown if self._values > 0]
            items = format_html_join("", "<li>{}</li>", zip(rows))
            if all(map(is_reference, shown)):
                html = format_html('<ul class="value-files">{}</ul>', items)
            elif _is_short_list(shown):
                html = format_html('<ul class="value-chips">{}</ul>', items)
            else:
                html = format_html('<ol class="value-list" start="0">{}</ol>', items)
        return html + _more(len(value) - len(rows))

    def _object(self, value: dict[str, Any], depth: int) -> SafeString:
        entries = [
            (
                "value-block" if _is_block(item) and not _is_short_list(item) else "",
                visible(str(key), 200),
                self.draw(item, depth + 1),
            )
            for key, item in islice(value.items(), MOST_ENTRIES)
            if self._values > 0
        ]
        html = format_html_join("", '<dt class="{0}">{1}</dt><dd class="{0}">{2}</dd>', entries)
        return format_html('<dl class="value-object">{}</dl>', html) + _more(len(value) - len(entries))

    def _row(self, row: dict[str, Any], columns: list[str]) -> SafeString:
        cells = (self.draw(row[column]) if column in row else "" for column in columns)
        return format_html_join("", "<td>{}</td>", zip(cells))

    def _scalar(self, value: Any) -> SafeString:
        if value == "":
            return format_html('<span class="value-note">{}</span>', _("empty text"))
        kind, text = ("text", value) if isinstance(value, str) else ("literal", _indented.encode(value))
        text = visible(text, max(self._characters, SHORT))
        self._characters -= len(text)
        return format_html('<span class="value-{}">{}</span>', kind, text)


def _is_block(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value) and not is_reference(value)


def _is_short_list(value: Any) -> bool:
    return isinstance(value, list) and not any(
        _is_block(item) or is_reference(item) or (isinstance(item, str) and len(item) > SHORT)
        for item in value[:MOST_ENTRIES]
    )


def _columns(rows: list[Any]) -> list[str]:
    """The keys of a list of flat objects. None of them if it is another list, or too wide for a table."""
    keys = dict.fromkeys(key for row in rows for key in row) if all(map(is_flat_object, rows)) else {}
    return list(keys) if len(keys) <= MOST_COLUMNS else []


def _more(count: int) -> SafeString:
    if not count:
        return SafeString()
    return format_html('<span class="value-note">{}</span>', _("%(count)s more") % {"count": f"{count:,}"})

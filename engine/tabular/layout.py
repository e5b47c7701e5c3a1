"""What the reader made of a file, so that the preview and the commands can say it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from engine.core.errors import printable
from engine.tabular.records import Record

NO_SEPARATOR = "\x1f"
"""The separator for a file of one column: a character that no line contains."""
SEPARATORS = {
    "\t": gettext_lazy("Tab"),
    ";": gettext_lazy("Semicolon"),
    ",": gettext_lazy("Comma"),
    "|": gettext_lazy("Bar"),
    NO_SEPARATOR: gettext_lazy("None: one column"),
}
SEPARATOR_WORDS = {"tab": "\t", "none": NO_SEPARATOR}
"""How a form or a command line spells those that are hard to type."""
MOST_RANGES = 20
_MOST_TOP_LINES = 50

Kind = Literal["above", "blank", "repeated", "hidden_skipped", "hidden", "joined"]
_PASSED_OVER = {
    "above": gettext_lazy("Passed over, above the header"),
    "repeated": gettext_lazy("Passed over, a repeat of the header"),
    "blank": gettext_lazy("Passed over, blank"),
    "hidden_skipped": gettext_lazy("Passed over, hidden in the sheet"),
    "joined": gettext_lazy("Part of the row before, inside quotes"),
    "hidden": gettext_lazy("Hidden in the sheet, but read"),
}


@dataclass
class Layout:
    """How a file was read. It is filled in during reading, even of a refused file, and stored as JSON."""

    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    header_line: int | None = None
    separator: str | None = None
    top: list[tuple[int, str]] = field(default_factory=list)
    """The first lines that are not blank, each with the start of its text."""
    columns: dict[str, str | None] = field(default_factory=dict)
    """The file's columns, each with its field."""
    unnamed: list[int] = field(default_factory=list)
    """The columns, counted from 1, that hold something but have no name."""
    lines: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each kind of line that is not an ordinary row, their `count` and their first `ranges`."""
    has_totals: bool = False
    """Whether a row was reported for being labelled as a total."""

    def note(self, kind: Kind, first: int, last: int | None = None) -> None:
        last = last or first
        noted = self.lines.setdefault(kind, {"count": 0, "ranges": []})
        noted["count"] += last - first + 1
        if noted["ranges"] and noted["ranges"][-1][1] == first - 1:
            noted["ranges"][-1][1] = last
        elif len(noted["ranges"]) < MOST_RANGES:
            noted["ranges"].append([first, last])

    def note_top(self, records: list[Record]) -> None:
        texts = ((each.line, " · ".join(filter(None, each.texts))) for each in records[:_MOST_TOP_LINES])
        self.top = [(line, printable(" ".join(text[:120].split()))) for line, text in texts]

    @property
    def titles(self) -> list[tuple[int, str]]:
        return [(line, text) for line, text in self.top if line < (self.header_line or 0)]

    def choices(self) -> list[tuple[str, str]]:
        """The sheet, header line and separator that were used, in the current language."""
        named = [
            (_("Sheet"), self.sheet),
            (_("Header line"), self.header_line),
            (_("Separator"), SEPARATORS.get(self.separator or "", self.separator)),
        ]
        return [(label, str(value)) for label, value in named if value]

    def remarks(self) -> list[tuple[str, str]]:
        """The lines and columns that did not simply become rows, in the current language."""
        said = [
            (str(label), self._ranges(kind)) for kind, label in _PASSED_OVER.items() if kind in self.lines
        ]
        left_out = [name for name, key in self.columns.items() if key is None]
        left_out += [_("column %(number)s, which has no name") % {"number": each} for each in self.unnamed]
        return said + ([(_("Columns left out"), "; ".join(left_out))] if left_out else [])

    def _ranges(self, kind: str) -> str:
        count, ranges = self.lines[kind]["count"], self.lines[kind]["ranges"]
        text = ", ".join(str(first) if first == last else f"{first}\u2013{last}" for first, last in ranges)
        if more := count - sum(last - first + 1 for first, last in ranges):
            return _("lines %(lines)s and %(more)s more") % {"lines": text, "more": f"{more:,}"}
        return (_("line %(line)s") % {"line": text}) if count == 1 else _("lines %(lines)s") % {"lines": text}

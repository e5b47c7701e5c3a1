"""The choices of a file's preview."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from engine.models import Upload
from engine.tabular import Layout, Options
from engine.tabular.layout import SEPARATOR_WORDS, SEPARATORS
from engine.uploads.checking import schema_of
from engine.uploads.preview import layout_of

ENCODINGS = [
    ("", "UTF-8"),
    ("utf-16", "UTF-16"),
    ("cp1252", _("Western European (Windows-1252)")),
    ("cp1250", _("Central European (Windows-1250)")),
    ("cp1251", _("Cyrillic (Windows-1251)")),
    ("cp1253", _("Greek (Windows-1253)")),
    ("cp1254", _("Turkish (Windows-1254)")),
    ("cp1255", _("Hebrew (Windows-1255)")),
    ("cp1256", _("Arabic (Windows-1256)")),
    ("cp1257", _("Baltic (Windows-1257)")),
    ("cp874", _("Thai (Windows-874)")),
    ("gb18030", _("Simplified Chinese (GB18030, GBK)")),
    ("cp950", _("Traditional Chinese (Big5)")),
    ("cp932", _("Japanese (Shift JIS)")),
    ("cp949", _("Korean (EUC-KR)")),
    ("mac-roman", "Mac Roman"),
]
_AS_SHOWN = ("", _("As the file shows"))
_WORDS = {separator: word for word, separator in SEPARATOR_WORDS.items()}


def separator_choices() -> list[tuple[str, Any]]:
    return [_AS_SHOWN, *((_WORDS.get(each, each), name) for each, name in SEPARATORS.items())]


class FileOptionsForm(forms.Form):
    encoding = forms.ChoiceField(label=_("Encoding"), required=False, choices=ENCODINGS)
    decimal = forms.ChoiceField(
        label=_("Decimal mark"),
        required=False,
        choices=[_AS_SHOWN, (".", _("Point: 1,234.5")), (",", _("Comma: 1.234,5"))],
    )
    date_order = forms.ChoiceField(
        label=_("Dates"),
        required=False,
        choices=[_AS_SHOWN, ("dmy", _("Day first: 31/12/2024")), ("mdy", _("Month first: 12/31/2024"))],
    )

    def __init__(self, upload: Upload, data: QueryDict | None = None) -> None:
        options, schema = Options(**upload.options), schema_of(upload)
        super().__init__(data, initial=upload.options.copy())
        self._before, layout = options, layout_of(upload)
        self._add_layout_fields(layout)
        found = layout.columns
        required = schema.get("required", [])
        # Fields and columns are numbered, since either may have any name.
        keys = dict.fromkeys([*schema.get("properties", ()), *required])
        self._keys = {f"field{index}": key for index, key in enumerate(keys)}
        self._columns = {str(index): column for index, column in enumerate(found)} | {"none": ""}
        numbers = {column: number for number, column in self._columns.items()}
        for name, key in self._keys.items():
            match = next((column for column, field in found.items() if field == key), None)
            usual = _("Match by name") if key in options.columns else match[:60] if match else _("No column")
            choices = [("", usual), *((numbers[column], column[:60]) for column in found)]
            choices += [] if key in required else [("none", _("Leave it out"))]
            self.fields[name] = forms.ChoiceField(label=key, required=False, choices=choices)
            self.initial[name] = numbers.get(options.columns[key]) if key in options.columns else ""
            if key in required and found and not match:
                self.fields[name].widget.attrs["aria-invalid"] = "true"

    def _add_layout_fields(self, layout: Layout) -> None:
        options = self._before
        self._sheets = {str(index): name for index, name in enumerate(layout.sheets)}
        if len(layout.sheets) > 1:
            usual = layout.sheet if layout.sheet and not options.sheet else _("Choose a sheet")
            choices = [("", usual), *self._sheets.items()]
            self.fields["sheet"] = forms.ChoiceField(label=_("Sheet"), required=False, choices=choices)
            self.initial["sheet"] = next((key for key, name in choices if key and name == options.sheet), "")
            if not layout.sheet:
                self.fields["sheet"].widget.attrs["aria-invalid"] = "true"
        if layout.top or options.header_line:
            lines = {options.header_line: "", **dict(layout.top)} if options.header_line else dict(layout.top)
            self.fields["header_line"] = forms.ChoiceField(
                label=_("Header line"),
                required=False,
                choices=[_AS_SHOWN, *((line, f"{line}: {lines[line][:60]}") for line in sorted(lines))],
            )
        if layout.separator or options.separator:
            self.fields["separator"] = forms.ChoiceField(
                label=_("Separator"), required=False, choices=separator_choices
            )
            self.initial["separator"] = _WORDS.get(options.separator or "", options.separator)
        if "hidden" in layout.lines or options.skip_hidden_rows:
            self.fields["hidden_rows"] = forms.ChoiceField(
                label=_("Hidden rows"),
                required=False,
                choices=[("", _("Read them")), ("skip", _("Skip them"))],
            )
            self.initial["hidden_rows"] = "skip" if options.skip_hidden_rows else ""
        if layout.has_totals or options.read_totals:
            self.fields["totals"] = forms.ChoiceField(
                label=_("Rows labelled as totals"),
                required=False,
                choices=[("", _("Count them as bad rows")), ("read", _("Read them"))],
            )
            self.initial["totals"] = "read" if options.read_totals else ""

    def layout_choices(self) -> list[forms.BoundField]:
        names = ("sheet", "header_line", "separator", "hidden_rows", "totals")
        return [self[name] for name in names if name in self.fields]

    def matches(self) -> list[forms.BoundField]:
        return [self[name] for name in self._keys]

    def spellings(self) -> list[forms.BoundField]:
        return [self[name] for name in self.base_fields]

    def options(self) -> Options:
        data = self.cleaned_data
        columns = {key: self._columns[data[name]] for name, key in self._keys.items() if data[name]}
        spellings: dict[str, Any] = {name: data[name] or None for name in self.base_fields}
        sheet = self._sheets.get(data.get("sheet", ""))
        # A line was chosen for one sheet, and columns for one header.
        line = int(data.get("header_line") or 0) or None if sheet == self._before.sheet else None
        separator = SEPARATOR_WORDS.get(data.get("separator", ""), data.get("separator")) or None
        if (sheet, line, separator) != (self._before.sheet, self._before.header_line, self._before.separator):
            columns = {}
        return Options(
            sheet=sheet,
            header_line=line,
            separator=separator,
            skip_hidden_rows=bool(data.get("hidden_rows")),
            read_totals=bool(data.get("totals")),
            columns=columns,
            **spellings,
        )

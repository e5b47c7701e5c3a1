"""The choices of a file's preview."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from engine.files import Options
from engine.models import Upload
from engine.uploads.checking import schema_of

_ENCODINGS = [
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


class ReadingForm(forms.Form):
    encoding = forms.ChoiceField(label=_("Encoding"), required=False, choices=_ENCODINGS)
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
        found: dict[str, str | None] = upload.report.get("columns", {})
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

    def matches(self) -> list[forms.BoundField]:
        return [self[name] for name in self._keys]

    def spellings(self) -> list[forms.BoundField]:
        return [self[name] for name in self.base_fields]

    def options(self) -> Options:
        data = self.cleaned_data
        columns = {key: self._columns[data[name]] for name, key in self._keys.items() if data[name]}
        spellings: dict[str, Any] = {name: data[name] or None for name in self.base_fields}
        return Options(columns=columns, **spellings)

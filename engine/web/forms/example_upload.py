"""The admin's form for a file of examples."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from engine.classifier import Imported, import_examples
from engine.classifier.example_files import read_examples
from engine.classifier.storing import check_name
from engine.core.definition.sections import LONGEST_NAME
from engine.core.errors import InvalidInput
from engine.models import ExampleSet
from engine.tabular import Layout, Options
from engine.tabular.layout import SEPARATOR_WORDS
from engine.tabular.wording import sentence_of
from engine.web.forms.upload import ENCODINGS, separator_choices

_EXAMPLES_PREVIEWED = 3


class ExampleUploadForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=LONGEST_NAME, help_text=_("A classify node names the set in its config.")
    )
    file = forms.FileField(
        label=_("File"), help_text=_("CSV, TSV, Excel, JSON or JSON Lines, with the columns text and label.")
    )
    features = forms.ChoiceField(
        label=_("Train on"),
        choices=ExampleSet.Features.choices,
        required=False,
        help_text=_("Embeddings are more accurate for English, and need the embeddings extra."),
    )
    text_column = forms.CharField(
        label=_("Text column"), required=False, widget=forms.TextInput({"placeholder": "text"})
    )
    label_column = forms.CharField(
        label=_("Label column"), required=False, widget=forms.TextInput({"placeholder": "label"})
    )
    sheet = forms.CharField(label=_("Sheet"), required=False, strip=False)
    header_line = forms.IntegerField(label=_("Header line"), required=False, min_value=1, max_value=10**9)
    separator = forms.ChoiceField(label=_("Separator"), required=False, choices=separator_choices)
    encoding = forms.ChoiceField(label=_("Encoding"), required=False, choices=ENCODINGS)
    skip_hidden_rows = forms.BooleanField(label=_("Skip hidden rows"), required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.layout = Layout()

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        try:
            check_name(name)
        except InvalidInput as error:
            raise forms.ValidationError(str(error)) from None
        if not self.fields["name"].disabled and ExampleSet.objects.filter(name=name).exists():
            raise forms.ValidationError(_("This set exists. Open it to replace its examples."))
        return name

    def save(self) -> Imported | None:
        """Imports the file, or adds its faults to the form."""
        try:
            return import_examples(self.cleaned_data["name"], self._read(), self.cleaned_data["features"])
        except InvalidInput as error:
            for fault in error.faults:
                self.add_error("file", sentence_of(fault))
            return None

    def preview(self) -> dict[str, Any]:
        """Reads the file, and imports nothing. The set needs no name yet."""
        rows = []
        faults = [str(text) for key, texts in self.errors.items() if key != "name" for text in texts]
        try:
            rows = [] if faults else self._read()
        except InvalidInput as error:
            faults = [sentence_of(fault) for fault in error.faults]
        facts = self.facts() + ([(str(_("Examples")), f"{len(rows):,}")] if rows else [])
        examples = rows[:_EXAMPLES_PREVIEWED]
        return {"faults": faults, "facts": facts, "titles": self.layout.titles, "examples": examples}

    def facts(self) -> list[tuple[str, str]]:
        return self.layout.choices() + self.layout.remarks()

    def _read(self) -> list[tuple[str, str]]:
        data = self.cleaned_data
        options = Options(
            columns={key: data[f"{key}_column"] or key for key in ("text", "label")},
            separator=SEPARATOR_WORDS.get(data["separator"], data["separator"]) or None,
            skip_hidden_rows=data["skip_hidden_rows"],
            encoding=data["encoding"] or None,
            sheet=data["sheet"] or None,
            header_line=data["header_line"] or None,
        )
        return read_examples(data["file"].file, data["file"].name, options, self.layout)

"""The admin's form for a file of examples."""

from pathlib import Path
from typing import Any

from django import forms
from django.conf import settings
from django.utils.translation import gettext_lazy as _

from engine.classifier import Imported, import_documents, import_examples
from engine.classifier.document_files import among_uploads, lists_documents, read_documents
from engine.classifier.document_importing import DocumentRow
from engine.classifier.document_values import in_words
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


class _ManyFiles(forms.FileInput):
    """Django answers a bare 400 to too many files before any view runs, so the page has to count them."""

    allow_multiple_selected = True

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        most = settings.DATA_UPLOAD_MAX_NUMBER_FILES - 1  # The table is a file too.
        refusal = _("Choose at most %(most)d documents, or use the command: toolsnode examples import")
        limit = {"data-most": most, "data-too-many": refusal % {"most": most}}
        return super().get_context(name, value, (attrs or {}) | limit)


class ExampleUploadForm(forms.Form):
    name = forms.CharField(
        label=_("Name"),
        max_length=LONGEST_NAME,
        help_text=_("A classify or extract node names the set in its config."),
    )
    file = forms.FileField(
        label=_("File"), help_text=_("CSV, TSV, Excel, JSON or JSON Lines, with the columns text and label.")
    )
    documents = forms.Field(
        label=_("Documents"),
        required=False,
        widget=_ManyFiles,
        help_text=_(
            "For extract: the PDFs or images that the file names in a column called document, beside a column"
            " for each field. Reading takes seconds a page, so import 100 or more with the command."
        ),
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

    def __init__(self, data: Any, files: Any, *, example_set: ExampleSet | None) -> None:
        """The set is the one whose examples are to be replaced, if any."""
        initial = {"name": example_set.name, "features": example_set.features} if example_set else {}
        super().__init__(data, files, initial=initial)
        self.layout = Layout()
        self._holds_documents = bool(example_set and example_set.holds_documents)
        self.fields["name"].disabled = example_set is not None
        if self._holds_documents:
            self.fields["file"].help_text = _(
                "CSV, TSV, Excel, JSON or JSON Lines, with a row for each document."
            )
            del self.fields["features"], self.fields["text_column"], self.fields["label_column"]
        elif example_set:
            del self.fields["documents"]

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
        data = self.cleaned_data
        try:
            if self._lists_documents():
                return import_documents(data["name"], self._read_documents())
            return import_examples(data["name"], self._read(), data.get("features"))
        except InvalidInput as error:
            for fault in error.faults:
                self.add_error("file", sentence_of(fault))
            return None

    def preview(self) -> dict[str, Any]:
        """Reads the file, and imports nothing. The set needs no name yet."""
        rows: list[tuple[str, str]] = []
        of_documents = False
        faults = [str(text) for key, texts in self.errors.items() if key != "name" for text in texts]
        try:
            if not faults:
                of_documents = self._lists_documents()
                rows = self._preview_documents() if of_documents else self._read()
        except InvalidInput as error:
            faults = [sentence_of(fault) for fault in error.faults]
        facts = self.facts() + ([(str(_("Examples")), f"{len(rows):,}")] if rows else [])
        shown = {"examples": rows[:_EXAMPLES_PREVIEWED], "of_documents": of_documents}
        return {"faults": faults, "facts": facts, "titles": self.layout.titles, **shown}

    def facts(self) -> list[tuple[str, str]]:
        return self.layout.choices() + self.layout.remarks()

    def _read(self) -> list[tuple[str, str]]:
        file = self.cleaned_data["file"]
        return read_examples(file.file, file.name, self._options(), self.layout)

    def _lists_documents(self) -> bool:
        file, expected = self.cleaned_data["file"], self._holds_documents or bool(self.files.get("documents"))
        return lists_documents(file.file, file.name, self._options(), if_both=expected)

    def _read_documents(self) -> list[DocumentRow]:
        chosen = among_uploads([(each.name, each.file) for each in self.cleaned_data.get("documents") or ()])
        file = self.cleaned_data["file"]
        return read_documents(file.file, file.name, chosen, self._options(), self.layout)

    def _preview_documents(self) -> list[tuple[str, str]]:
        """The page sends no documents for a preview, so the rows' files are not looked for."""
        file = self.cleaned_data["file"]
        rows = read_documents(file.file, file.name, Path, self._options(), self.layout)
        return [(row.name, in_words(row.values)) for row in rows]

    def _options(self) -> Options:
        data = self.cleaned_data
        return Options(
            columns={key: data.get(f"{key}_column") or key for key in ("text", "label")},
            separator=SEPARATOR_WORDS.get(data["separator"], data["separator"]) or None,
            skip_hidden_rows=data["skip_hidden_rows"],
            encoding=data["encoding"] or None,
            sheet=data["sheet"] or None,
            header_line=data["header_line"] or None,
        )

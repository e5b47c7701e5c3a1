"""A checked file's stored report, as its page shows it. Reports of 0.1.0 have only English sentences."""

from django.utils.translation import gettext as _

from engine.core.values import JsonObject
from engine.models import Upload
from engine.tabular import Layout
from engine.tabular.wording import from_json, sentence_of


def layout_of(upload: Upload) -> Layout:
    return Layout(**upload.report.get("layout", {"columns": upload.report.get("columns", {})}))


def refusal_of(upload: Upload) -> str:
    details = upload.report.get("refusal_details", ())
    return "\n".join(sentence_of(from_json(each)) for each in details) or upload.report.get("refusal", "")


def faults_of(upload: Upload) -> list[tuple[int | str, str]]:
    """The first bad rows, each with its line, or with its file's name in a batch of documents."""
    faults = upload.report.get("faults", [])
    if names := upload.report.get("faulty_documents"):
        faults = [(name, text) for name, (_line, text) in zip(names, faults, strict=True)]
    if "fault_details" not in upload.report:
        return [(line, text) for line, text in faults]
    pairs = zip(faults, upload.report["fault_details"], strict=True)
    return [(line, "\n".join(_said(*each) for each in details)) for (line, _text), details in pairs]


def _said(stored: JsonObject, cell: str) -> str:
    sentence = sentence_of(from_json(stored))
    return _("%(fault)s The file has “%(cell)s”.") % {"fault": sentence, "cell": cell} if cell else sentence

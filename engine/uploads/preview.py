"""A checked file's stored report, as its page shows it. Reports of 0.1.0 have only English sentences."""

from itertools import zip_longest

from django.utils.translation import gettext as _

from engine.core.values import JsonObject
from engine.files import Layout
from engine.files.wording import from_json, sentence_of
from engine.models import Upload


def layout_of(upload: Upload) -> Layout:
    return Layout(**upload.report.get("layout", {"columns": upload.report.get("columns", {})}))


def refusal_of(upload: Upload) -> str:
    details = upload.report.get("refusal_details", ())
    return "\n".join(sentence_of(from_json(each)) for each in details) or upload.report.get("refusal", "")


def faults_of(upload: Upload) -> list[tuple[int, str]]:
    """The first bad rows, each with its line."""
    pairs = zip_longest(upload.report.get("faults", ()), upload.report.get("fault_details", ()), fillvalue=())
    return [(row[0], "\n".join(_said(*each) for each in details) or row[1]) for row, details in pairs]


def _said(stored: JsonObject, cell: str) -> str:
    sentence = sentence_of(from_json(stored))
    return _("%(fault)s The file has “%(cell)s”.") % {"fault": sentence, "cell": cell} if cell else sentence

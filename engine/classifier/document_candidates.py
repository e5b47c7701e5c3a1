"""Combines the examples of a set of documents with people's decisions, to train a candidate from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine import documents
from engine.classifier.candidates import Candidate
from engine.classifier.document_importing import RECIPE
from engine.classifier.document_values import is_value, spellings, tidied
from engine.core.values import JsonObject, digest
from engine.models import Attachment, ExampleSet

if TYPE_CHECKING:
    from engine.classifier.fitting import Fitted


@dataclass(frozen=True, kw_only=True)
class DocumentTrainingSet(Candidate):
    rows: list[tuple[Attachment, JsonObject]]

    @property
    def fingerprint(self) -> str:
        return digest([RECIPE, [(attachment.sha256, values) for attachment, values in self.rows]])

    def fit(self) -> "Fitted":
        """A document's lines were stored when it was imported or extracted from, so this needs no OCR."""
        from engine.classifier.fitting import fit_documents

        return fit_documents((documents.document_of(attachment), values) for attachment, values in self.rows)


def build_document_set(
    example_set: ExampleSet, decided: Iterable[tuple[Attachment, JsonObject]]
) -> DocumentTrainingSet:
    """`decided` has documents with their values by dotted path, newest first.

    Documents with the same bytes are one row, in which each field has its newest value. Decisions add no
    fields.
    """
    stored = example_set.examples.select_related("document")
    examples = {each.document.sha256: (each.document, each.values) for each in stored if each.document}
    fields = {name for _, values in examples.values() for name in values}
    rows = dict(examples)
    for attachment, given in reversed(list(decided)):
        names = spellings(given, fields)
        if values := {name: tidied(given[path]) for path, name in names.items() if is_value(given[path])}:
            first, earlier = rows.get(attachment.sha256, (attachment, {}))
            rows[attachment.sha256] = first, dict(sorted((earlier | values).items()))
    decisions = sum(row != examples.get(content) for content, row in rows.items())
    ordered = [rows[content] for content in sorted(rows)]
    return DocumentTrainingSet(example_set=example_set, rows=ordered, decisions=decisions)

"""Replaces the examples of a set of documents, and trains its next model."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from django.db import transaction
from django.utils.translation import gettext as _

from engine import documents
from engine.attachments import store
from engine.classifier import storing
from engine.classifier.document_values import example_values, value_faults
from engine.classifier.storing import Imported
from engine.core.attachments import check_attachment_size
from engine.core.errors import Fault, InvalidInput, ToolError, printable
from engine.core.values import JsonObject, digest
from engine.models import Attachment, Example, ExampleSet

RECIPE = 1
"""Raise it when training changes, so that importing the same examples trains again."""


@dataclass(frozen=True, kw_only=True)
class DocumentRow:
    file: Path | IO[bytes]
    name: str
    values: JsonObject
    line: int | None = None
    """In the file of examples, if the row comes from one."""


def import_documents(name: str, rows: Iterable[tuple[Path, JsonObject] | DocumentRow]) -> Imported:
    """Makes these (file, values by field) rows the set's examples, as `import_examples` does for texts.

    A field that a row leaves out or empty is one that its document does not have. A document that the set
    already holds is neither stored nor read again. `InvalidInput` leaves the set as it was.
    """
    storing.check_name(name)
    wanted = ExampleSet(name=name, kind=ExampleSet.Kind.DOCUMENTS)
    storing.check_kind(ExampleSet.objects.filter(name=name).first(), wanted.kind)
    by_content = checked_rows(rows)
    values = dict(
        zip(by_content, example_values([row.values for _, row in by_content.values()]), strict=True)
    )
    wanted.fingerprint = digest([RECIPE, sorted(values.items())])
    if unchanged := storing.current_with(name, wanted.fingerprint, wanted.features):
        return Imported(model=unchanged, trained=False)

    from engine.classifier.fitting import fit_documents  # Only processes that train pay for NumPy.

    stored = _stored_and_read(name, by_content)
    labelled = [(documents.document_of(stored[content]), values[content]) for content in sorted(values)]
    not_found = _not_found(labelled)
    try:
        fitted = fit_documents(labelled)
    except ToolError as error:
        raise InvalidInput(Fault((), str(error))) from None
    examples = [Example(document=stored[key], text=stored[key].name, values=values[key]) for key in values]
    with transaction.atomic():
        return replace(storing.replace_examples(wanted, examples, fitted), not_found=not_found)


def checked_rows(rows: Iterable[tuple[Path, JsonObject] | DocumentRow]) -> dict[str, tuple[int, DocumentRow]]:
    """Each row with its index, by the SHA-256 of its document. These checks are quick: nothing is read."""
    try:
        documents.check_extra()
    except ToolError as error:
        raise InvalidInput(Fault((), str(error))) from None
    found, faults = dict[str, tuple[int, DocumentRow]](), list[Fault]()
    for index, given in enumerate(storing.within_limit(rows, "TOOLSNODE_MAX_TRAINING_DOCUMENTS")):
        row = given if isinstance(given, DocumentRow) else _row_of(*given)
        faults += [_placed(fault, index, row) for fault in value_faults(row.values)]
        with _noting(faults, index, row), _opened(row) as file:
            check_attachment_size(file.seek(0, 2), row.name)
            file.seek(0)
            content = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            earlier = found.setdefault(content, (index, row))[1]
            if earlier.values != row.values:
                message = _("This document is the same as '%s' in an earlier row, which has other values.")
                raise InvalidInput(Fault((), message % printable(earlier.name)))
    storing.refuse(faults)
    return found


def _row_of(path: Path, values: JsonObject) -> DocumentRow:
    return DocumentRow(file=Path(path), name=str(path), values=values)


def _stored_and_read(name: str, rows: dict[str, tuple[int, DocumentRow]]) -> dict[str, Attachment]:
    """If the import then fails, the new attachments are removed like any that nothing refers to."""
    stored = {each.sha256: each for each in Attachment.objects.filter(examples__example_set__name=name)}
    faults: list[Fault] = []
    for content, (index, row) in rows.items():
        with _noting(faults, index, row):
            if content not in stored:
                with _opened(row) as file:
                    file.seek(0)
                    stored[content] = store(file, row.name)
            documents.document_of(stored[content])
    storing.refuse(faults)
    return stored


def _not_found(labelled: list[tuple[documents.Document, JsonObject]]) -> dict[str, int]:
    from engine.extraction import Locator

    given, missed = 0, Counter[str]()
    for document, row in labelled:
        locator, values = Locator(document), {name: value for name, value in row.items() if value is not None}
        given += len(values)
        missed.update(name for name, value in values.items() if locator.locate(value) is None)
    if missed.total() == given:
        raise InvalidInput(Fault((), _("None of the values was found in its document. Check the rows.")))
    return dict(missed)


def _opened(row: DocumentRow) -> AbstractContextManager[IO[bytes]]:
    if not isinstance(row.file, Path):
        return nullcontext(row.file)
    if not row.file.is_file():
        raise InvalidInput(Fault((), _("There is no file '%s'.") % printable(str(row.file))))
    return row.file.open("rb")


@contextmanager
def _noting(faults: list[Fault], index: int, row: DocumentRow) -> Iterator[None]:
    """Turns a failure to use the row's document into a fault of the row."""
    try:
        yield
    except (InvalidInput, ToolError, OSError) as error:
        faults.append(_placed(Fault(("document",), printable(str(error))), index, row))


def _placed(fault: Fault, index: int, row: DocumentRow) -> Fault:
    return replace(fault, line=row.line) if row.line else replace(fault, path=("rows", index, *fault.path))

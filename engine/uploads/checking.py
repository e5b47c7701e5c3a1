"""Reading a whole file into blocks of checked rows, and a report for its preview."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import IO, Any

from django.db import transaction

from engine.core.attachments import is_reference
from engine.core.errors import Conflict, Fault, InvalidInput, printable
from engine.core.values import JsonObject, dump
from engine.flows import versions
from engine.models import Upload
from engine.models.uploads import Stage
from engine.runtime import leases, live
from engine.tabular import Layout, Row
from engine.tabular.problems import refusal
from engine.tabular.wording import as_json
from engine.uploads.documents import REPEATS
from engine.uploads.inputs import input_rows
from engine.uploads.receiving import topic
from engine.uploads.repeats import RowsDigest, bytes_digest

BLOCK_ROWS = 1000
BLOCK_CHARACTERS = 2_000_000
MOST_FAULTS = 100
MOST_FIELDS = 200
SAMPLE_ROWS = 5
_FAULTS_PER_ROW = 10


@dataclass
class CheckReport:
    refusal: str = ""
    """What is wrong with the file as a whole."""
    refusal_details: list[JsonObject] = field(default_factory=list)
    """The same, in the form that a page can translate."""
    layout: Layout = field(default_factory=Layout)
    fields: dict[str, None] = field(default_factory=dict)
    """The keys of the runs' inputs, in order."""
    sample: list[tuple[int, dict[str, str]]] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)
    fault_details: list[list[tuple[JsonObject, str]]] = field(default_factory=list)
    """For each of `faults`, what a page can translate, with the cell that broke a rule of the schema."""
    faulty_documents: list[str] = field(default_factory=list)
    """In a batch of documents, the file's name for each of `faults`."""
    repeats: int = 0
    """How many documents are bad for having been started before, or for being in the batch twice."""
    bytes_digest: str = ""
    rows_digest: str = ""
    """`engine.uploads.repeats` uses the two digests to recognise a file that was already started."""

    def note(self, row: Row, fault: str | None, *, is_document: bool) -> None:
        if fault:
            self.repeats += getattr(row.faults[0], "code", "") in REPEATS
            if len(self.faults) < MOST_FAULTS:
                self.faulty_documents += row.cells.values() if is_document else ()
                self.faults.append((row.line, fault))
                self.fault_details.append([_details(row, each) for each in row.faults[:_FAULTS_PER_ROW]])
            return
        if not row.values.keys() <= self.fields.keys() and len(self.fields) < MOST_FIELDS:
            self.fields = dict.fromkeys(list(self.fields | row.values)[:MOST_FIELDS])
        if len(self.sample) < SAMPLE_ROWS:
            shown = {key: _shown(row.values[key])[:200] for key in self.fields if key in row.values}
            self.sample.append((row.line, shown))


def schema_of(upload: Upload) -> JsonObject:
    schema = versions.plan_of(upload.version_id, upload.pins).input_schema
    return schema.source if schema else {}


def check(
    upload: Upload,
    file: IO[bytes],
    seen: Callable[[Row], object] = lambda row: None,
    shared: JsonObject | None = None,
) -> None:
    """Reads the file to its end, and leaves the upload checked. `Conflict` if another reading took over.

    `shared` has fields that every row gets, in place of a column.
    """
    report = CheckReport(fields=dict.fromkeys(shared or ()))
    good_rows = RowsDigest(schema_of(upload))
    rows: list[tuple[Any, ...]] = []
    inputs: list[str] = []
    size = 0
    with transaction.atomic():
        _write(upload, good_rows=0, bad_rows=0)
        upload.blocks.all().delete()
    try:
        for row, text in input_rows(upload, file, schema_of(upload), report.layout, shared):
            fault = _fault_of(row)
            report.note(row, fault, is_document=bool(upload.documents))
            seen(row)
            if fault:
                cells = {printable(key): _text(cell) for key, cell in row.cells.items()}
                rows.append((row.line, fault, cells))
                size += len(fault) + sum(map(len, [*cells, *cells.values()]))
            else:
                rows.append((row.line, None, row.cells) if upload.documents else (row.line, None))
                inputs.append(text)
                good_rows.add(row.values)
                size += len(inputs[-1])
            if len(rows) >= BLOCK_ROWS or size > BLOCK_CHARACTERS:
                _add_block(upload, rows, inputs)
                rows, inputs, size = [], [], 0
        if rows:
            _add_block(upload, rows, inputs)
        elif not upload.good_rows + upload.bad_rows:
            raise refusal("no_rows")
        report.bytes_digest, report.rows_digest = bytes_digest(file), str(good_rows)
    except InvalidInput as error:
        report.refusal, report.refusal_details = str(error), list(map(as_json, error.faults))
    _write(upload, stage=Stage.CHECKED, due_at=None, report=asdict(report))


def _shown(value: Any) -> str:
    shown = value.get("name") if is_reference(value) else value
    return shown if isinstance(shown, str) else dump(value)


def _fault_of(row: Row) -> str | None:
    """The row's faults without their line."""
    texts = (str(fault).removeprefix(f"line {row.line}: ") for fault in row.faults)
    return "\n".join(texts)[:2000] or None


def _details(row: Row, fault: Fault) -> tuple[JsonObject, str]:
    cell = row.cells.get(str(fault.path[0]), "") if fault.rule and fault.path else ""
    return as_json(replace(fault, line=None)), _text(cell)[:60]


def _text(cell: Any) -> str:
    """As text, any cell can be stored, also one that is bad for being NaN or nested too deeply."""
    is_json = cell is None or isinstance(cell, dict | list | bool)
    try:
        return printable(json.dumps(cell, ensure_ascii=False) if is_json else str(cell))
    except RecursionError:
        return ""


def _add_block(upload: Upload, rows: list[tuple[Any, ...]], inputs: list[str]) -> None:
    with transaction.atomic():
        _write(
            upload,
            good_rows=upload.good_rows + len(inputs),
            bad_rows=upload.bad_rows + len(rows) - len(inputs),
            due_at=upload.due_at and leases.expiry(),
        )
        upload.blocks.create(rows=rows, inputs=inputs or None)


def _write(upload: Upload, **values: Any) -> None:
    if not Upload.objects.filter(id=upload.id, revision=upload.revision).update(**values):
        raise Conflict("The file is being read again elsewhere.")
    vars(upload).update(values)
    live.announce(topic(upload.id))

"""A file's results: a record for each of its rows, in its order, read a batch at a time."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import TextField
from django.db.models.functions import Cast

from engine.core.states import RunStatus
from engine.core.values import JsonObject, load
from engine.hooks import review
from engine.models import Run, Step, Upload
from engine.uploads.boxes import without_boxes
from engine.uploads.checking import MOST_FIELDS
from engine.uploads.progress import runs_of

_BATCH = 100
_SAMPLE = 200
_DEPTH = 2
"""A flow without `output` gives its results by node, so a second level is worth columns of its own."""


class FileRow(NamedTuple):
    fault: str | None
    """Why it was skipped."""
    run: Run | None
    cells: JsonObject | None
    """What it holds, if it was skipped or its run has not been started."""
    names: JsonObject
    """Its `line`, and in a batch of documents the name of its `document`."""


def rows_of(upload: Upload) -> Iterator[FileRow]:
    index = 0
    runs: dict[Any, Run] = {}
    for block in upload.blocks.order_by("id").values_list("id", flat=True):
        rows, inputs = upload.blocks.values_list("rows", "inputs").get(id=block)
        unstarted = map(load, inputs or ())
        for line, fault, *cells in rows:
            names = {"line": line}
            if upload.documents:
                names["document"] = cells.pop()[upload.documents["field"]]
            if fault:
                yield FileRow(fault, None, cells[0] if cells else None, names)
                continue
            if index % _BATCH == 0:
                runs = {run.id: run for run in runs_of(upload, index, index + _BATCH).defer("shared_data")}
            yield FileRow(None, runs.get(upload.run_id(index)), next(unstarted, None), names)
            index += 1


def records(upload: Upload) -> Iterator[JsonObject]:
    good, rows = 0, rows_of(upload)
    unstarted = "cancelled" if upload.is_cancelled else "queued"
    while batch := list(islice(rows, _BATCH)):
        reviewers = _reviewers([row.run.id for row in batch if row.run])
        for fault, run, cells, names in batch:
            good += not fault
            absent = "skipped" if fault else "removed" if good <= upload.started_rows else unstarted
            yield names | {
                "run": run and str(run.id),
                "status": run.status if run else absent,
                "input": run.input if run else cells,
                "output": run and _output_of(upload, run.output),
                "error": run.error["message"] if run and run.error else fault,
                "reviewed_by": sorted(reviewers[run.id]) if run else [],
            }


def table(upload: Upload) -> tuple[list[str], Iterator[JsonObject]]:
    """The records with a column for each field. What has no column goes to `other`, so nothing is lost."""
    outputs = runs_of(upload).filter(status=RunStatus.SUCCEEDED).values_list("output", flat=True)
    names: dict[str, Any] = {}
    for output in outputs[:_SAMPLE].iterator(20):
        names |= dict.fromkeys(_flat(_output_of(upload, output), "output", _DEPTH))
    first = ["line", "document", "status"] if upload.documents else ["line", "status"]
    inputs = [f"input.{name}" for name in _other_inputs(upload, upload.report["fields"])]
    columns = [*first, *inputs, *islice(names, MOST_FIELDS), "error", "run", "reviewed_by", "other"]
    return columns, _cells(upload, set(columns))


def _other_inputs(upload: Upload, input: JsonObject | None) -> JsonObject:
    """The input without a batch's document, which has a column of its own."""
    field = upload.documents and upload.documents["field"]
    return {key: value for key, value in (input or {}).items() if key != field}


def _output_of(upload: Upload, output: Any) -> Any:
    return without_boxes(output) if upload.documents else output


def _reviewers(run_ids: list[UUID]) -> defaultdict[UUID, set[str]]:
    """The people behind the decisions that stand in each run, so not those that a rerun has set aside."""
    found: defaultdict[UUID, set[str]] = defaultdict(set)
    answerers = review.answers.get().answerers(run_ids)
    steps = Step.objects.filter(run__in=run_ids).alias(text=Cast("notes", TextField()))
    for run_id, step, notes in steps.filter(text__contains='"decision":').values_list("run", "name", "notes"):
        match notes.get("decision"):
            case {"ticket": int(ticket)}:
                found[run_id].update(answerers.get((run_id, step, ticket), ()))
            case {"by": str(operator)} if operator:  # An output that a rerun gave has no task.
                found[run_id].add(operator)
    return found


def _cells(upload: Upload, columns: set[str]) -> Iterator[JsonObject]:
    for record in records(upload):
        cells = _flat(_other_inputs(upload, record.pop("input")), "input", 1)
        cells |= _flat(record.pop("output"), "output", _DEPTH)
        other = {name: value for name, value in cells.items() if name not in columns and value is not None}
        yield (
            record | cells | {"reviewed_by": ", ".join(record["reviewed_by"]) or None, "other": other or None}
        )


def _flat(value: JsonObject | None, prefix: str, depth: int) -> JsonObject:
    flat: JsonObject = {}
    for key, each in (value or {}).items():
        # A key with a dot in it could take the column of an inner one.
        opens = depth > 1 and each and isinstance(each, dict) and not any("." in k for k in value or ())
        flat |= _flat(each, f"{prefix}.{key}", depth - 1) if opens else {f"{prefix}.{key}": each}
    return flat

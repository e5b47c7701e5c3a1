"""An upload's rows as the inputs of runs, whether it is a table or a batch of documents."""

from collections.abc import Iterator
from typing import IO

from engine.actors import SYSTEM
from engine.attachments import check_references
from engine.core.attachments import may_hold_references
from engine.core.definition.schemas import Schema
from engine.core.values import JsonObject, dump
from engine.models import Upload
from engine.tabular import Layout, Options, Row, read_rows
from engine.uploads.documents import document_rows
from engine.uploads.holding import hold, with_checked_references


def input_rows(
    upload: Upload, file: IO[bytes], schema: JsonObject, layout: Layout, shared: JsonObject | None
) -> Iterator[tuple[Row, str]]:
    """Each row, with the JSON text of a good row's input."""
    if upload.documents:
        yield from ((row, dump(row.values)) for row in document_rows(upload, file, schema))
        return
    whole = Schema(schema)
    if shared:
        hold(upload, check_references(upload.user or SYSTEM, shared))
    for row in read_rows(file, upload.name, _without(schema, shared), Options(**upload.options), layout):
        text = "" if row.faults else dump(row.values)
        if may_hold_references(text):
            row = with_checked_references(upload, row)
            text = dump(row.values)
        if shared and not row.faults:
            # The row's own values stay apart, so that the same rows are recognised when they come again.
            row, text = row.refused(*whole.faults(row.values | shared)), dump(row.values | shared)
        yield row, text


def _without(schema: JsonObject, shared: JsonObject | None) -> JsonObject:
    if not shared:
        return schema
    return schema | {
        "properties": {key: each for key, each in schema.get("properties", {}).items() if key not in shared},
        "required": [key for key in schema.get("required", ()) if key not in shared],
    }

"""Reads a user's file of labelled examples."""

import ast
import json
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from engine.classifier.importing import LONGEST_LABEL, example_faults
from engine.classifier.storing import refuse
from engine.core.errors import Fault
from engine.tabular import Layout, Options, read_rows
from engine.tabular.problems import problem

_ROW_SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "label": {"type": ["string", "array", "object"]}},
    "required": ["text", "label"],
    "additionalProperties": False,
}


def read_examples(
    file: IO[bytes], name: str, options: Options | None = None, layout: Layout | None = None
) -> list[tuple[str, str]]:
    """The (text, label) rows of a user's file, or `InvalidInput` with the bad ones by line."""
    rows, faults = [], list[Fault]()
    options = replace(options or Options(), read_totals=True)  # "Total" is a text or a label like any other.
    for row in read_rows(file, name, _ROW_SCHEMA, options, layout):
        if row.faults:
            faults += row.faults
            continue
        text, (label, *others) = row.values["text"], _labels(row.values["label"]) or [""]
        several = [problem("several_labels", "label", count=len(others) + 1)] if others else []
        faults += [replace(fault, line=row.line) for fault in several or example_faults(text, label)]
        rows.append((text, label))
    refuse(faults)
    return rows


def _labels(cell: Any) -> list[Any]:
    """Labelling tools write `["happy"]` or `{"choices": ["happy"]}`, and pandas `['happy']`."""
    value = _parsed(cell) if isinstance(cell, str) else cell
    if isinstance(value, dict) and value.keys() == {"choices"}:
        value = value["choices"]
    labels = value if isinstance(value, list) else [value]
    return [str(each) if type(each) is int else each for each in labels]


def _parsed(cell: str) -> Any:
    if cell.lstrip().startswith(("[", "{")) and len(cell) < 50 * LONGEST_LABEL:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := parse(cell.strip()), list | dict):
                    return value
    return cell

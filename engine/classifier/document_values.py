"""The values with which a document is labelled: for each field's dotted path, text, a number, or None."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.utils.translation import gettext as _

from engine.classifier.importing import tidy
from engine.core.definition.dotted_paths import leaves
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject, encode
from engine.tabular.columns import folded

MOST_FIELDS = 100
LONGEST_VALUE = 1000


def value_faults(values: JsonObject, *path: str) -> Iterator[Fault]:
    try:
        encode(values, *path)
    except InvalidInput as error:
        yield from error.faults
        return
    for name, value in values.items():
        if isinstance(value, dict):
            yield from value_faults(value, *path, name)
        elif isinstance(value, list):
            yield Fault((*path, name), _("An example has single values. Lists need the language model."))
        elif not is_value(value):
            message = _("It must be a number, or text of up to %s characters.") % f"{LONGEST_VALUE:,}"
            yield Fault((*path, name), message)


def is_value(value: Any) -> bool:
    return (
        value is None or type(value) in (int, float) or (type(value) is str and len(value) <= LONGEST_VALUE)
    )


def example_values(rows: Sequence[JsonObject]) -> list[JsonObject]:
    """The rows, each with every field that any has a value for. None says that the document lacks it."""
    names: dict[str, str] = {}
    flat = [
        {names.setdefault(folded(path), path): tidied(value) for path, value in leaves(row)} for row in rows
    ]
    fields = sorted({name for row in flat for name, value in row.items() if value is not None})
    if not 1 <= len(fields) <= MOST_FIELDS:
        message = _(
            "Examples need values for 1 to %(most)s fields beside the document. These have %(count)s."
        )
        raise InvalidInput(Fault((), message % {"most": MOST_FIELDS, "count": len(fields)}))
    return [{name: row.get(name) for name in fields} for row in flat]


def tidied(value: Any) -> Any:
    return (" ".join(tidy(value).split()) or None) if isinstance(value, str) else value


def in_words(values: JsonObject) -> str:
    return " · ".join(f"{path}: {value}" for path, value in leaves(values) if value not in (None, ""))


def spellings(paths: Iterable[str], fields: Iterable[str]) -> dict[str, str]:
    """Maps a schema's paths to a set's fields. Case, spaces and underscores do not count."""
    known = {folded(name): name for name in fields}
    return {path: known[folded(path)] for path in paths if folded(path) in known}

"""Reads the files that have a `kind`, and checks their keys and the types of their values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from django.db import models

from engine.core.definition.sections import NAME_PATTERN
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.values import JsonObject, encode_object, type_name
from engine.flows.folders import FileFault, InvalidFiles, YamlFile
from engine.models.fields import JSONTextField
from toolsnode_site.configuration.kinds import KINDS, Kind


@dataclass(frozen=True)
class Entry:
    kind: Kind
    file: YamlFile

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def given(self) -> JsonObject:
        """A key with no value counts as left out."""
        return {key: value for key, value in self.file.value.items() if value is not None}


def read_entries(files: list[YamlFile]) -> list[Entry]:
    """Raises `InvalidFiles` with every fault."""
    entries, faults = sound_entries(files)
    if faults:
        raise InvalidFiles(*faults)
    return entries


def sound_entries(files: list[YamlFile]) -> tuple[list[Entry], list[FileFault]]:
    """The entries that have no fault, and the faults of the other files."""
    entries: dict[tuple[str, str], Entry] = {}
    faults: list[FileFault] = []
    for file in files:
        if (kind := KINDS.get(named := str(file.value["kind"]))) is None:
            kinds = f"The kinds are {', '.join(KINDS)}. A flow's file has none."
            faults += file.locate([Fault(("kind",), f"{unknown('kind', named, KINDS)} {kinds}")])
            continue
        entry = Entry(kind, file)
        faults += file.locate(_faults(entry))
        if (first := entries.setdefault((kind.name, entry.name), entry)) is not entry and entry.name:
            message = f"{first.file.path} also defines the {kind.name} '{entry.name}'."
            faults += file.locate([Fault(("name",), message)])
    faulty = {each.path for each in faults}
    return [each for each in entries.values() if each.file.path not in faulty], faults


def _faults(entry: Entry) -> Iterator[Fault]:
    kind = entry.kind
    try:
        encode_object(entry.file.value)
    except InvalidInput as error:
        yield from error.faults
        return
    if not re.fullmatch(NAME_PATTERN, entry.name) or len(entry.name) > kind.field("name").max_length:
        yield Fault(("name",), "Give it a short name of letters, digits, and _ . or - between them.")
    examples = {kind.key_of(name): _example_for(kind.field(name)) for name in kind.fields}
    examples |= {"members": []} if kind.name == "queue" else {}
    for key, value in entry.given.items():
        if key in ("kind", "name"):
            continue
        if key not in examples:
            yield Fault((key,), unknown("key", str(key), examples))
        elif type(value) is not type(example := examples[key]):
            wanted = {bool: "true or false", int: "a whole number"}.get(type(example), type_name(example))
            yield Fault((key,), f"It must be {wanted}, not {type_name(value)}.")


def _example_for(column: "models.Field[object, object]") -> object:
    """A value of the right type. A form would take the text `no` for true."""
    examples = {models.BooleanField: False, models.IntegerField: 0, JSONTextField: {}}
    return next((value for sort, value in examples.items() if isinstance(column, sort)), "")

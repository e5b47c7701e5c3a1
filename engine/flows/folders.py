"""A folder of YAML files: its flows with sub-flows first, its flow tests, and its other settings."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from django.db import transaction

from engine import access
from engine.actors import Actor
from engine.core.definition.compiler import sub_flow_names
from engine.core.definition.plan import Plan
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import Fault, InvalidInput, ToolsNodeError, printable
from engine.core.limits import LIMITS
from engine.core.values import JsonObject
from engine.flows.versions import check_flow, publish_flow
from engine.models import Flow, FlowVersion

_SUFFIXES = (".yaml", ".yml")
_MOST_BYTES_IN_A_CHARACTER = 4


@dataclass(frozen=True)
class FileFault:
    path: Path
    fault: Fault

    def __str__(self) -> str:
        return f"{printable(str(self.path))}: {self.fault}"


class InvalidFiles(ToolsNodeError):
    """Files were refused. `faults` has every reason, each with its file and line."""

    def __init__(self, *faults: FileFault) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


class YamlFile:
    def __init__(self, path: Path) -> None:
        """Raises `InvalidFiles`."""
        self.path = path
        try:
            self.text = _text_of(path)
            self._source = YamlSource(self.text)
        except InvalidInput as error:
            raise InvalidFiles(*(FileFault(path, fault) for fault in error.faults)) from None
        self.value: Any = self._source.value

    @property
    def name(self) -> str:
        """Empty if the file gives none."""
        name = self.value.get("name") if isinstance(self.value, dict) else None
        return name if isinstance(name, str) else ""

    def locate(self, faults: Iterable[Fault]) -> list[FileFault]:
        return [FileFault(self.path, fault) for fault in self._source.locate(faults)]


@dataclass(frozen=True, kw_only=True)
class Folder:
    flows: list[YamlFile]
    """Each comes after the sub-flows that it runs, so they can be published in this order."""
    others: list[YamlFile]
    """The files with a top-level `kind`, such as queues and schedules."""
    tests: list[Path]
    """The `*.test.yaml` files, which are not read."""

    @property
    def definitions(self) -> dict[str, JsonObject]:
        return {file.name: file.value for file in self.flows if file.name}


def read_folder(folder: Path) -> Folder:
    """Reads the YAML files at any depth, apart from hidden ones. Raises `InvalidFiles`."""
    flows: dict[str | Path, YamlFile] = {}
    others, tests, faults = [], [], list[FileFault]()
    for path in _yaml_paths(folder):
        if path.stem.endswith(".test"):
            tests.append(path)
            continue
        try:
            file = YamlFile(path)
        except InvalidFiles as error:
            faults += error.faults
            continue
        if isinstance(file.value, dict) and "kind" in file.value:
            others.append(file)
        elif (first := flows.setdefault(file.name or path, file)) is not file:
            faults += file.locate([Fault(("name",), f"{first.path} also defines the flow '{file.name}'.")])
    if faults:
        raise InvalidFiles(*faults)
    return Folder(flows=_sub_flows_first(flows), others=others, tests=tests)


def check_folder(folder: Folder, *, standalone: bool = False) -> dict[str, Plan]:
    """The plans of the folder's flows by name, in its order, or `InvalidFiles` with every fault.

    A sub-flow is the folder's own, or else the published one. See `check_flow` for `standalone`.
    """
    definitions = folder.definitions
    plans, faults = {}, list[FileFault]()
    for file in folder.flows:
        try:
            plans[file.name] = check_flow(file.text, flows=definitions, standalone=standalone)
        except InvalidInput as error:
            faults += file.locate(error.faults)
            # Its faults are not reported again for each flow that runs it.
            definitions[file.name] = {"name": "faulty", "nodes": {"any": {"tool": "echo"}}}
    if faults:
        raise InvalidFiles(*faults)
    return plans


def publish_folder(folder: Folder, *, user: Actor, note: str = "") -> list[FlowVersion]:
    """Publishes all of the folder's flows, in its order, or with `InvalidFiles` none."""
    access.require(user, access.PUBLISH_FLOWS)
    check_folder(folder)
    published = []
    with transaction.atomic():
        # Locking in one order keeps two folders that share flows from waiting for each other.
        named = Flow.objects.filter(name__in=[file.name for file in folder.flows])
        list(named.select_for_update(no_key=True).order_by("name"))
        for file in folder.flows:
            try:
                published.append(publish_flow(file.text, user=user, note=note, flows=folder.definitions))
            except InvalidInput as error:
                raise InvalidFiles(*file.locate(error.faults)) from None
    return published


def _yaml_paths(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidFiles(FileFault(Path(error.filename), _unreadable(error)))

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (
            Path(parent, name) for name in sorted(names) if name.endswith(_SUFFIXES) and name[0] != "."
        )


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most := LIMITS.max_value_bytes * _MOST_BYTES_IN_A_CHARACTER)
        if len(data) == most:
            raise InvalidInput(Fault((), f"It is over {LIMITS.describe('max_value_bytes')}."))
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(_unreadable(error)) from None
    except UnicodeDecodeError as error:
        raise InvalidInput(Fault((), f"It is not UTF-8 text (byte {error.start}).")) from None


def _unreadable(error: OSError) -> Fault:
    return Fault((), f"It cannot be read: {error.strerror}.")


def _sub_flows_first(flows: dict[str | Path, YamlFile]) -> list[YamlFile]:
    graph = {key: sorted(name for name in _sub_flows(file) if name in flows) for key, file in flows.items()}
    try:
        return [flows[key] for key in TopologicalSorter[str | Path](graph).static_order()]
    except CycleError as error:
        cycle = error.args[1][::-1]
        fault = Fault(("nodes",), f"Flows cannot run one another in a cycle: {' → '.join(cycle)}.")
        raise InvalidFiles(*flows[cycle[0]].locate([fault])) from None


def _sub_flows(file: YamlFile) -> set[str]:
    try:
        return sub_flow_names(file.value)
    except (AttributeError, KeyError, TypeError):  # It is no flow's shape, which `check_folder` reports.
        return set()

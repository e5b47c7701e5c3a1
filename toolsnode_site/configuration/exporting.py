"""Writes the installation's flows, queues, triggers and channels to a folder, without secrets."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from engine import access
from engine.actors import Actor
from engine.core.definition.yaml_source import to_yaml
from engine.core.errors import Fault
from engine.flows import versions
from engine.flows.folders import FileFault, InvalidFiles, YamlFile, read_folder
from engine.models import Flow
from toolsnode_site.configuration.entries import Entry, read_entries
from toolsnode_site.configuration.kinds import KINDS, Kind, has_secret_address, tidied
from toolsnode_site.configuration.rewriting import with_changes

_NO_ADDRESS = (
    "# The address may be a secret, so it is left out, and applying this file keeps the stored one.\n"
    "# For another installation, add `address: credential:NAME`.\n"
)
_LONGEST_STEM = 60


@dataclass
class Exported:
    written: list[Path] = field(default_factory=list)
    without_address: list[Path] = field(default_factory=list)


def export_folder(path: Path, *, by: Actor) -> Exported:
    """A file that already defines a thing is changed in its place, where it differs. No other is touched."""
    access.require(by, access.PUBLISH_FLOWS)
    try:
        path.mkdir(parents=True, exist_ok=True)
        return _Exporter(path).export()
    except OSError as error:
        raise InvalidFiles(FileFault(path, Fault((), f"It cannot be written: {error.strerror}."))) from None


class _Exporter:
    def __init__(self, path: Path) -> None:
        folder = read_folder(path)
        self._path, self._result = path, Exported()
        self._files = {("flow", file.name): file for file in folder.flows}
        self._files |= {(each.kind.name, each.name): each.file for each in read_entries(folder.others)}

    def export(self) -> Exported:
        for flow in Flow.objects.filter(current__isnull=False).select_related("current"):
            assert flow.current
            text, old = versions.as_yaml(flow.current), self._files.get(("flow", flow.name))
            if old is None or old.text.splitlines() != text.splitlines():
                self._write(old.path if old else self._new_path("flow", flow.name), text)
        for kind in KINDS.values():
            for stored in kind.all():
                self._export(kind, stored, self._files.get((kind.name, kind.name_of(stored))))
        return self._result

    def _export(self, kind: Kind, stored: Any, old: YamlFile | None) -> None:
        given = Entry(kind, old).given if old else {}
        # People differ between installations, so a queue's members are written only where a file lists them.
        described = kind.describe(stored, members="members" in given)
        is_withheld = has_secret_address(stored) and given.get("address") != stored.address
        if is_withheld:
            del described["address"]
        defaults = {kind.key_of(name): kind.field(name).get_default() for name in kind.fields}
        if old:
            wanted = defaults | described
            changes = {
                key: value for key, value in wanted.items() if tidied((defaults | given).get(key)) != value
            }
            if is_withheld and "address" in given:
                changes["address"] = None
            if not changes:
                return
        path = old.path if old else self._new_path(kind.name, described["name"])
        text = (old and with_changes(old, changes)) or to_yaml(described)
        self._write(path, _NO_ADDRESS + text if is_withheld and _NO_ADDRESS not in text else text)
        self._result.without_address += [path] if is_withheld else []

    def _new_path(self, kind: str, name: str) -> Path:
        # A dot is replaced because a name that ends in `.test` would make the file a flow test.
        stem = name.replace(".", "_")[:_LONGEST_STEM]
        paths = (self._path / f"{kind}s" / f"{stem}{f'-{n}' if n > 1 else ''}.yaml" for n in count(1))
        return next(path for path in paths if not path.exists())

    def _write(self, path: Path, text: str) -> None:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        self._result.written.append(path)

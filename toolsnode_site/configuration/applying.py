"""Makes the installation match a folder, in one transaction."""

from dataclasses import dataclass, field
from difflib import unified_diff
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from engine import access, audit_log
from engine.actors import Actor
from engine.core.definition.yaml_source import to_yaml
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.core.values import digest
from engine.flows import versions
from engine.flows.folders import FileFault, Folder, InvalidFiles, YamlFile, check_folder, read_folder
from engine.flows.warnings import warnings_of
from engine.models import Flow
from review.models import DEFAULT_QUEUE, Queue
from toolsnode_site.configuration import saving
from toolsnode_site.configuration.entries import Entry, sound_entries
from toolsnode_site.configuration.kinds import KINDS, has_secret_address


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    before: str
    """YAML, or nothing if it is new."""
    after: str

    def lines(self) -> list[str]:
        """The lines of a unified diff, without its heading."""
        return list(unified_diff(self.before.splitlines(), self.after.splitlines(), lineterm=""))[2:]


@dataclass
class Difference:
    changes: list[Change] = field(default_factory=list)
    unchanged: int = 0
    warnings: list[FileFault] = field(default_factory=list)
    not_in_folder: list[str] = field(default_factory=list)
    """What the installation also has, and keeps."""

    def add(self, change: Change) -> None:
        if change.before == change.after:
            self.unchanged += 1
        else:
            self.changes.append(change)

    @property
    def preview(self) -> str:
        return digest([[each.kind, each.name, each.before, each.after] for each in self.changes])


def apply_folder(
    path: Path, *, by: Actor, dry_run: bool = False, note: str = "", preview: str | None = None
) -> Difference:
    """Applies all of the folder or, with `InvalidFiles`, none. It deletes nothing.

    A dry run makes the same changes and rolls them back, so it finds the same faults. With the `preview` of
    a dry run, it raises `Conflict` unless the changes are still those.
    """
    access.require(by, access.PUBLISH_FLOWS)
    folder = read_folder(path)
    if not folder.flows and not folder.others:
        raise InvalidFiles(FileFault(path, Fault((), "It has no YAML files to apply.")))
    entries, faults = sound_entries(folder.others)
    try:
        plans = check_folder(folder)
    except InvalidFiles as error:
        plans, faults = {}, [*error.faults, *faults]
    difference = Difference()
    with versions.publishing_transaction():
        # This row always exists. Locking it makes two folders that are applied at once take turns.
        Queue.objects.select_for_update(no_key=True).get_or_create(name=DEFAULT_QUEUE)
        faults += _save_all([each for each in entries if each.kind.name == "queue"], difference, by)
        for file in folder.flows if plans else ():
            difference.add(_publish(file, folder, by, note))
            difference.warnings += file.locate(warnings_of(plans[file.name]))
        later = _save_all([each for each in entries if each.kind.name != "queue"], difference, by)
        faults += [each for each in later if not (faults and _may_follow_from_another_file(each.fault))]
        if faults:
            raise InvalidFiles(*faults)
        difference.not_in_folder = _not_in_folder(folder.flows, entries)
        if preview is not None and difference.changes and preview != difference.preview:
            raise Conflict(_("The site has changed since the preview, so nothing was applied."))
        if difference.changes:
            changed = [f"{each.kind} {each.name}" for each in difference.changes]
            audit_log.record("folder.applied", by, changed=changed, note=note)
        transaction.set_rollback(dry_run)
    return difference


def _publish(file: YamlFile, folder: Folder, by: Actor, note: str) -> Change:
    flow = Flow.objects.filter(name=file.name).first()
    before = versions.as_yaml(flow.current) if flow and flow.current else ""
    # A checkout on Windows has other line ends, which alone make no new version.
    is_retyped = before.splitlines() != file.text.splitlines()
    try:
        version = versions.publish_flow(
            file.text, user=by, note=note, by_text=is_retyped, flows=folder.definitions
        )
    except InvalidInput as error:
        raise InvalidFiles(*file.locate(error.faults)) from None
    return Change("flow", file.name, before, versions.as_yaml(version))


def _save_all(entries: list[Entry], difference: Difference, by: Actor) -> list[FileFault]:
    faults: list[FileFault] = []
    for entry in entries:
        stored = saving.stored_for(entry, [each.name for each in entries if each.kind is entry.kind])
        before = _shown(entry, stored) if stored else ""
        try:
            after = _shown(entry, saving.save(entry, stored, by=by))
        except InvalidInput as error:
            faults += entry.file.locate(error.faults)
        else:
            difference.add(Change(entry.kind.name, entry.name, before, after))
    return faults


def _may_follow_from_another_file(fault: Fault) -> bool:
    """A flow or a queue whose file is faulty has not been saved, and neither has the flow's input schema."""
    return fault.path[:1] in (("flow",), ("queue",), ("input",))


def _shown(entry: Entry, stored: Any) -> str:
    """The difference ends up in the logs of CI, so it has only a keyed digest of a secret address."""
    described = entry.kind.describe(stored, members="members" in entry.given)
    if has_secret_address(stored):
        described["address"] = f"(hidden {salted_hmac('address', stored.address).hexdigest()[:8]})"
    return to_yaml(described)


def _not_in_folder(flows: list[YamlFile], entries: list[Entry]) -> list[str]:
    given = {("flow", file.name) for file in flows} | {(each.kind.name, each.name) for each in entries}
    stored = [("flow", flow.name) for flow in Flow.objects.filter(current__isnull=False)]
    stored += [(kind.name, kind.name_of(row)) for kind in KINDS.values() for row in kind.all()]
    return [" ".join(each) for each in stored if each not in given and each != ("queue", DEFAULT_QUEUE)]

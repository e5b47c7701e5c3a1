"""Checking, publishing and looking up flows."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.db.models.signals import post_delete, post_migrate, post_save
from django.dispatch import receiver

from engine import access, audit_log
from engine.actors import Actor, user_of
from engine.core.definition.compiler import check_definition, compile_published, sub_flow_names
from engine.core.definition.ignored_edits import ignored_edits
from engine.core.definition.plan import Plan
from engine.core.definition.stand_ins import for_test
from engine.core.definition.unknown_fields import unknown_fields
from engine.core.definition.yaml_source import YamlSource, to_yaml
from engine.core.errors import Fault, InvalidInput, NotFound, unknown
from engine.core.values import JsonObject, dump
from engine.flows.callers import faults_in_callers
from engine.models import Flow, FlowVersion
from engine.sql.reads import flow_ids
from engine.tools.catalog import registry

Pins = dict[str, int]
"""The version id of each sub-flow, by name."""

TEST_FLOW = "(test runs)"
"""The flow that all test runs belong to. It has no current version, and no real flow can take its name."""


def check_flow(
    source: str | JsonObject,
    *,
    name: str | None = None,
    flows: dict[str, JsonObject] | None = None,
    standalone: bool = False,
    restoring: bool = False,
) -> Plan:
    """The plan of a definition, or `InvalidInput` with every fault. Faults in text have their lines.

    With `name`, the definition may leave its name out, but not give another. `flows` are definitions to use
    as sub-flows in place of the published ones. A `standalone` check uses nothing that is stored.
    A definition that one is `restoring` was published before, and may keep its `faults_met_in_runs`.
    """
    text = YamlSource(source) if isinstance(source, str) else None
    definition = text.value if text else source
    faults: list[Fault] = []
    if name is not None and isinstance(definition, dict):
        if "name" not in definition:
            definition = {"name": name} | definition
        elif definition["name"] != name:
            faults.append(Fault(("name",), f"It must be '{name}', the flow that is being published."))
    try:
        published: Any = {} if standalone else _CurrentDefinitions()
        plan = check_definition(
            definition, registry(), ChainMap(flows or {}, published), checks_configs=not standalone
        )
    except InvalidInput as error:
        faults += error.faults
        raise type(error)(*(text.locate(faults) if text else faults)) from None
    if not restoring and (failing := faults_met_in_runs(plan)):
        # A flow that is in use with such a fault can still be imported, and changed elsewhere.
        tolerated = [] if standalone else _faults_in_use(plan.name)
        faults += [fault for fault in failing if fault not in tolerated]
    if not standalone:
        faults += faults_in_callers(plan, flows or {})
    if faults:
        raise InvalidInput(*(text.locate(faults) if text else faults))
    return plan


def faults_met_in_runs(plan: Plan) -> list[Fault]:
    """Those that a stored version may have. A run that meets one fails the step, or refuses the edit."""
    return [*unknown_fields(plan).failing, *ignored_edits(plan)]


def _faults_in_use(name: str) -> list[Fault]:
    try:
        plan = current_plan(name)
    except (NotFound, InvalidInput):
        return []
    return [] if plan.unreadable else faults_met_in_runs(plan)


def publish_flow(
    source: str | JsonObject,
    *,
    name: str | None = None,
    user: Actor,
    note: str = "",
    by_text: bool = False,
    restoring: bool = False,
    flows: dict[str, JsonObject] | None = None,
) -> FlowVersion:
    """Makes the definition the flow's current version. An unchanged one keeps its version.

    With `by_text`, a change to comments or layout is a change too. `flows` are the definitions that are
    published in the same transaction.
    """
    access.require(user, access.PUBLISH_FLOWS)
    plan = check_flow(source, name=name, flows=flows, restoring=restoring)
    with transaction.atomic():
        flow, _ = Flow.objects.select_for_update(no_key=True).get_or_create(name=plan.name)
        text_changed = by_text and flow.current and as_yaml(flow.current) != source
        if flow.current and not text_changed and dump(flow.current.definition) == dump(plan.definition):
            return flow.current
        typed = isinstance(source, str) and (name is None or "name" in YamlSource(source).value)
        flow.current = flow.versions.create(
            number=(flow.versions.aggregate(last=Max("number"))["last"] or 0) + 1,
            definition=plan.definition,
            source=str(source) if typed else "",
            note=note,
            published_by=user_of(user),
        )
        flow.save(update_fields=["current"])
        audit_log.record("flow.published", user, f"version {flow.current.number}", flow=flow.name, note=note)
    return flow.current


def export_flow(name: str, user: Actor) -> str:
    access.require(user, access.READ_FLOWS)
    return as_yaml(current_version(name))


def as_yaml(version: FlowVersion) -> str:
    return version.source or to_yaml(version.definition)


def current_version(name: str) -> FlowVersion:
    return FlowVersion.objects.select_related("flow").get(id=current_ids(name)[1])


def current_ids(name: str) -> tuple[int, int]:
    """The ids of a flow and of its current version."""
    if name.isprintable() and (ids := flow_ids(name)):
        return ids
    published = Flow.objects.filter(current__isnull=False)
    raise NotFound(unknown("flow", name, published.values_list("name", flat=True)))


def current_plan(name: str) -> Plan:
    version_id = current_ids(name)[1]
    return plan_of(version_id, pins_for(version_id))


def pins_for(version_id: int) -> Pins | None:
    """The current version of every sub-flow that this version runs, however indirectly."""
    pins: Pins = {}
    wanted = sub_flow_names(_stored(version_id).definition)
    while wanted:
        found = dict(Flow.objects.filter(name__in=wanted).values_list("name", "current_id"))
        if gone := wanted - found.keys():
            raise InvalidInput(Fault((), f"The sub-flow '{min(gone)}' no longer exists."))
        pins |= found
        wanted = {
            name for each in found.values() for name in sub_flow_names(_stored(each).definition)
        } - pins.keys()
    return pins or None


def plan_of(version_id: int, pins: Pins | None = None) -> Plan:
    return _plan(version_id, tuple(sorted(pins.items())) if pins else ())


def label_of(version_id: int) -> tuple[str, int]:
    """A version's flow name and number. Like its plan, they cost no query once known."""
    version = _stored(version_id)
    return version.definition["name"], 0 if version.test else version.number


def is_test(version_id: int) -> bool:
    """Whether a run of this version is a test run of a draft. It costs no query once known."""
    return bool(_stored(version_id).test)


@lru_cache(maxsize=256)
def _plan(version_id: int, pins: tuple[tuple[str, int], ...]) -> Plan:
    sub_flows = {name: _stored(pinned).definition for name, pinned in pins}
    version = _stored(version_id)
    plan = compile_published(version.definition, registry(), sub_flows)
    return for_test(plan, effects=version.test == FlowVersion.Test.WITH_EFFECTS) if version.test else plan


@lru_cache(maxsize=2048)
def _stored(version_id: int) -> FlowVersion:
    return FlowVersion.objects.only("number", "definition", "test").get(id=version_id)


@receiver([post_save, post_delete], sender=FlowVersion)
@receiver(post_migrate)
def _forget(**signal: Any) -> None:
    """Versions never change, but SQLite gives out an id again after a rollback or a flush."""
    _plan.cache_clear()
    _stored.cache_clear()


@contextmanager
def publishing_transaction() -> Iterator[None]:
    """A transaction that reads versions which it has published, and may roll them back.

    They must not stay cached: another process, whose saves clear no cache here, may be given their ids.
    """
    with transaction.atomic():
        try:
            yield
        finally:
            _forget()


class _CurrentDefinitions(Mapping[str, JsonObject]):
    def __getitem__(self, name: str) -> JsonObject:
        try:
            definition: JsonObject = _stored(current_ids(name)[1]).definition
        except NotFound:
            raise KeyError(name) from None
        return definition

    def __iter__(self) -> Iterator[str]:
        return iter(Flow.objects.values_list("name", flat=True))

    def __len__(self) -> int:
        return Flow.objects.count()

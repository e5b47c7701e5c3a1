"""Checks the published flows that run a flow, since each new run of theirs takes its newest version."""

from collections import ChainMap
from collections.abc import Iterator, Mapping

from engine.core.definition.compiler import compile_published, sub_flow_names
from engine.core.definition.ignored_edits import ignored_edits
from engine.core.definition.ignored_rejections import ignored_rejections
from engine.core.definition.plan import Plan
from engine.core.errors import Fault
from engine.core.values import JsonObject
from engine.models import Flow
from engine.tools.catalog import registry


def faults_in_callers(plan: Plan, published_with: Mapping[str, JsonObject]) -> Iterator[Fault]:
    """The decisions that they would come to ignore. The flows in `published_with` get their own checks."""
    if not any(node.review or node.may_call_once for node in plan.nested):
        return
    published = dict(Flow.objects.filter(current__isnull=False).values_list("name", "current__definition"))
    future = ChainMap({plan.name: plan.definition}, dict(published_with), published)
    for name in _callers(plan.name, published):
        if name in published_with or not (found := _ignored_decisions(published[name], future)):
            continue
        known = _ignored_decisions(published[name], published)
        for fault in (each for each in found if each not in known):
            yield Fault((), f"The flow '{name}' runs this one, and must be changed first. There, {fault}")


def _callers(name: str, published: dict[str, JsonObject]) -> list[str]:
    """However indirect, nearest first."""
    runs = {each: sub_flow_names(definition) for each, definition in sorted(published.items())}
    found = [name]
    for called in found:
        found += [each for each, names in runs.items() if called in names and each not in found]
    return found[1:]


def _ignored_decisions(definition: JsonObject, flows: Mapping[str, JsonObject]) -> list[Fault]:
    plan = compile_published(definition, registry(), flows)
    return [] if plan.unreadable else [*ignored_rejections(plan), *ignored_edits(plan)]

"""Promotes a set's models, finds the flows that use them, and deletes the unused ones."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from engine import audit_log
from engine.actors import Actor
from engine.classifier.serving import find_version
from engine.core.errors import Forbidden, NotFound, ToolError, unknown
from engine.models import ExampleSet, FlowVersion, TrainedModel

MANAGE_SETS = "engine.change_exampleset"

_NEWEST_KEPT = 3
_KEPT_AT_LEAST = timedelta(days=1)


def require_manager(user: Actor) -> None:
    if not user.has_perm(MANAGE_SETS):
        raise Forbidden("Your role may not manage example sets.")


def find_set(name: str) -> ExampleSet:
    if name.isprintable() and (found := ExampleSet.objects.filter(name=name).first()):
        return found
    raise NotFound(unknown("example set", name, ExampleSet.objects.values_list("name", flat=True)))


@transaction.atomic
def promote(name: str, number: int, *, user: Actor) -> None:
    """Makes this the set's current model, which every node that pins none uses. It needs no certificate."""
    require_manager(user)
    example_set = ExampleSet.objects.select_for_update().get(id=find_set(name).pk)
    try:
        version = find_version(name, number)
    except ToolError as error:
        raise NotFound(str(error)) from None
    if example_set.current_id != version.id:
        ExampleSet.objects.filter(id=example_set.pk).update(current=version.id)
        audit_log.record("model.promoted", user, f"{name}@{number}")


def uses_by_set() -> dict[str, list[tuple[str, int | None]]]:
    """For each set, lists the published flow versions that name it, and the model that each pins.

    Old versions are included, because any of them can run again.
    """
    uses = defaultdict(list)
    versions = FlowVersion.objects.filter(flow__current__isnull=False).order_by("id")
    for flow, number, definition in versions.values_list("flow__name", "number", "definition").iterator():
        for config in _configs(definition):
            uses[config["examples"]].append((f"{flow} v{number}", config.get("model")))
    return uses


def remove_unused() -> None:
    """Deletes models over a day old, except each set's current one, its newest few, and pinned ones."""
    older = [
        (example_set, number)
        for example_set in ExampleSet.objects.all()
        for number in example_set.versions.order_by("-number").values_list("number", flat=True)[_NEWEST_KEPT:]
    ]
    uses = uses_by_set() if older else {}
    for example_set, number in older:
        if all(pinned != number for _, pinned in uses.get(example_set.name, ())):
            with transaction.atomic():
                current = ExampleSet.objects.select_for_update().filter(id=example_set.pk).first()
                old = TrainedModel.objects.filter(trained_at__lt=timezone.now() - _KEPT_AT_LEAST).only("id")
                if current:
                    old.filter(example_set=current, number=number).exclude(
                        id=current.current_id or 0
                    ).delete()


def _configs(value: Any, key: str = "") -> Iterator[dict[str, Any]]:
    """Yields the configs that name a set in a definition: as a node, a fallback, or an LLM's tool."""
    if isinstance(value, dict):
        config = value.get("config")
        if value.get("tool", key) in ("classify", "extract") and isinstance(config, dict):
            yield from [config] if isinstance(config.get("examples"), str) else ()
        for name, inner in value.items():
            yield from _configs(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _configs(inner)

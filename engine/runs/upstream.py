"""The outputs of steps' ancestors, for the tasks of many runs at once."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Expression, F

from engine.core.definition.step_path import StepPath
from engine.core.values import JsonObject, load_optional
from engine.flows import versions
from engine.models import Run, Step
from engine.runs.page_sizes import StoredBytes
from engine.sql.partial_reads import step_outputs


def upstreams(wanted: Sequence[tuple[Run, str]]) -> list[dict[str, JsonObject | None]]:
    """For each step, every ancestor's output by name, in the flow's order."""
    if len(wanted) == 1:  # As in the reply to a decision, which competes with the run for the processor.
        run, step = wanted[0]
        names = _ancestors(run, step)
        found = {row[0]: row[1] for row in step_outputs(run.id, names)} if names else {}
        return [{name: load_optional(found.get(name)) for name in names}]
    return _of_ancestors(wanted, F("output"))


def upstream_sizes(wanted: Sequence[tuple[Run, str]]) -> list[int]:
    """The bytes of what `upstreams` would give for each step."""
    return [sum(filter(None, sizes.values())) for sizes in _of_ancestors(wanted, StoredBytes("output"))]


def _of_ancestors(wanted: Sequence[tuple[Run, str]], value: Expression | F) -> list[dict[str, Any]]:
    ancestors = [_ancestors(run, step) for run, step in wanted]
    by_run: dict[Any, set[str]] = {}
    for (run, _), names in zip(wanted, ancestors, strict=True):
        by_run.setdefault(run.id, set()).update(names)
    # One query for the runs that need the same names, so that no step is read which nobody asked for.
    alike: dict[frozenset[str], list[Any]] = {}
    for run_id, needed in by_run.items():
        alike.setdefault(frozenset(needed), []).append(run_id)
    found = {
        (run_id, name): each
        for same, run_ids in alike.items()
        for run_id, name, each in Step.objects.filter(run__in=run_ids, name__in=same).values_list(
            "run_id", "name", value
        )
    }
    return [
        {name: found.get((run.id, name)) for name in names}
        for (run, _), names in zip(wanted, ancestors, strict=True)
    ]


def _ancestors(run: Run, step: str) -> list[str]:
    """Empty if the step's node is not in the plan, as when this process cannot read all of the definition."""
    plan = versions.plan_of(run.version_id, run.pins)
    return plan.ancestors(step) if StepPath(step).outermost_node in plan.nodes else []

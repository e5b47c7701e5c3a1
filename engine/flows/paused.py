"""Which calls a paused flow holds back. `engine.transitions.pausing_flows` pauses and resumes flows."""

from collections.abc import Iterable
from functools import lru_cache

from django.db.models import QuerySet

from engine.core.definition.plan import Plan, ToolUse
from engine.core.states import Effect
from engine.flows import versions
from engine.models import Flow, Run


def is_held(use: ToolUse, plan: Plan, paused: frozenset[str]) -> bool:
    """Whether this call of a run with this plan must wait, while the flows of these names are paused.

    Test runs, whose calls are not `measured`, may still make the calls that have no side effect.
    """
    return use.flow in held_flows(plan, paused) and (use.measured or use.effect is not Effect.NONE)


@lru_cache(maxsize=256)
def held_flows(plan: Plan, paused: frozenset[str]) -> frozenset[str]:
    """The paused flows in the plan, and the sub-flows that those run."""
    flows = [plan, *(node.flow for node in plan.nested if node.flow)]
    return frozenset(use.flow for flow in flows if flow.name in paused for use in flow.uses)


def paused_flows(names: Iterable[str]) -> QuerySet[Flow]:
    return Flow.objects.filter(name__in=list(names), paused_at__isnull=False)


def paused_flows_of(run: Run) -> QuerySet[Flow]:
    """Those that are paused among the run's flow and its sub-flows."""
    return paused_flows([versions.label_of(run.version_id)[0], *(run.pins or ())])

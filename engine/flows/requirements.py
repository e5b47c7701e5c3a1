"""Checks what this process can execute. It hands any other run over to another worker."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Protocol

from django.db import Error as DatabaseError
from django.db.models import Exists, OuterRef, QuerySet

from engine.core.definition.plan import Plan, ToolUse
from engine.core.definition.tool_uses import Unavailable
from engine.core.errors import ToolError
from engine.core.secrets import redact_message
from engine.core.values import dump, load, load_optional
from engine.credentials import credential
from engine.flows import versions
from engine.flows.paused import is_held
from engine.models import Requirement, Run
from engine.runtime import clock

REPORT_SECONDS = 2
_MET_FOR_SECONDS = 4 * REPORT_SECONDS
_KEPT_SECONDS = 600
_MOST_REASONS = 5
_HELD = "Its flow was paused when a worker last looked."


class _Run(Protocol):
    version_id: int
    pins: str | None

    @property
    def plan(self) -> Plan: ...


@dataclass(frozen=True, kw_only=True)
class UnmetRequirement:
    """Work that this process cannot do, and why. Another worker checks `work` for itself with `can_do`."""

    work: str
    reasons: list[str]

    @property
    def key(self) -> str:
        return sha256(self.work.encode()).hexdigest()


def why_unavailable(use: ToolUse) -> str | None:
    """What this process lacks to make the call: the tool, a layer, or something that the tool needs."""
    for part in (use.tool, *use.layers):
        if isinstance(part, Unavailable):
            return part.reason
    try:
        for name in use.tool.required_credentials:
            credential(name)
        use.tool.check_available(use.config)
    except ToolError as error:
        return str(error)
    except Exception as error:  # A check that breaks is no fault of the run. The pages show it.
        return f"Its check failed: {error!r}"
    return None


class AvailableTools:
    """Remembers the calls that this process can make, so that a step need not wait for the checks."""

    def __init__(self) -> None:
        self._known: set[ToolUse] = set()

    def has(self, use: ToolUse) -> bool:
        if use not in self._known:
            if why_unavailable(use) is not None:
                return False
            self._known.add(use)
        return True

    def forget(self) -> None:
        self._known.clear()


def unmet_for_calls(record: _Run, plan: Plan, uses: Iterable[ToolUse]) -> UnmetRequirement:
    """It names the calls, not what they lack, so a worker that has only some of that leaves the run alone."""
    wanted = set(uses)
    found = {index: use for index, use in enumerate(plan.uses) if use in wanted}
    reasons = [redact_message(f"{use.node}: {why_unavailable(use) or _HELD}") for use in found.values()]
    return UnmetRequirement(work=_work(record, list(found)), reasons=reasons[:_MOST_REASONS])


def unmet_for_definition(record: _Run) -> UnmetRequirement:
    reasons = [f"The definition cannot be read. {fault}" for fault in record.plan.unreadable[:_MOST_REASONS]]
    return UnmetRequirement(work=_work(record, []), reasons=reasons)


def _work(record: _Run, uses: list[int]) -> str:
    return dump([record.version_id, load_optional(record.pins), uses])


def can_do(work: str, paused: frozenset[str] = frozenset()) -> bool:
    """Whether this process can read the definition, and make at least one of the calls that are wanted.

    The calls that the `paused` flows hold back do not count.
    """
    version_id, pins, wanted = load(work)
    try:
        plan = versions.plan_of(version_id, pins)
        uses = (plan.uses[index] for index in wanted)
        free = (use for use in uses if not (paused and is_held(use, plan, paused)))
        return not plan.unreadable and (not wanted or any(why_unavailable(use) is None for use in free))
    except DatabaseError:
        raise
    except Exception:
        return True  # One broken run must not stop the search for work. Leasing it reports its fault.


def report_met() -> None:
    """A periodic job. It records which requirements this worker meets, and deletes those that no run has."""
    now = clock.now()
    for key, work, left_at in list(Requirement.objects.values_list("key", "work", "left_at")):
        row = Requirement.objects.filter(key=key)
        if left_at < now - _KEPT_SECONDS and not Run.objects.filter(requirement=key).exists():
            row.filter(left_at=left_at).delete()
        elif can_do(work):
            row.update(unmet_at=now + _MET_FOR_SECONDS)


def unmet(runs: QuerySet[Run]) -> QuerySet[Requirement]:
    """The requirements that any of these runs waits for, and that no live worker meets."""
    waiting = runs.filter(requirement=OuterRef("key"), finished_at=None)
    return Requirement.objects.filter(Exists(waiting), unmet_at__lte=clock.now()).order_by("-left_at")

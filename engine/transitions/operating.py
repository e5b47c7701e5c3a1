"""What operators do to runs: cancel, rerun, and retry after a failure."""

import time
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from engine import access, desk, journal
from engine.core.errors import Conflict, NotFound
from engine.core.reruns import Impact, Rerun, cancel_tree
from engine.core.states import ENDED, RunStatus
from engine.core.values import JsonObject
from engine.transitions.held import HeldRun, held_run


def cancel_run(run_id: UUID, *, user: Any = None) -> None:
    """Cancelling a cancelled run changes nothing."""
    access.require(user, access.OPERATE_RUNS)
    with held_run(run_id) as held:
        status = held.tree.run.status
        if status not in ENDED:
            cancel_tree(held.tree, time.time(), leased=held.leased)
            journal.record_on_run("run.cancelled", user, held.record)
        elif status is not RunStatus.CANCELLED:
            raise Conflict(f"The run has already {status}.")


def rerun_step(
    run_id: UUID,
    step: str,
    *,
    output: JsonObject | None = None,
    input: JsonObject | None = None,
    confirm_effects: bool = False,
    dry_run: bool = False,
    user: Any = None,
) -> Impact:
    access.require(user, access.OPERATE_RUNS)
    with held_run(run_id) as held:
        rerun = Rerun(held.tree, [held.tree.find(step)], leased=held.leased, output=output, input=input)
        if not dry_run:
            rerun.apply(time.time(), _name(user), confirm_effects=confirm_effects)
            if output is not None:
                desk.current().overrule(run_id, step)
            new = "output" if output is not None else "input" if input is not None else None
            _record_rerun(held, user, step, rerun.impact, new=new)
    return rerun.impact


def retry_failed_runs(
    run_ids: Iterable[UUID], *, confirm_effects: bool = False, user: Any = None
) -> dict[UUID, str | None]:
    """Reruns each run from the steps that failed it. Returns, for each, why not, or None."""
    access.require(user, access.OPERATE_RUNS)
    results: dict[UUID, str | None] = {}
    for run_id in run_ids:
        try:
            with held_run(run_id) as held:
                if held.record.status != RunStatus.FAILED:
                    raise Conflict(f"The run has not failed: its status is {held.record.status}.")
                causes = held.tree.root.root_causes()
                rerun = Rerun(held.tree, causes, leased=held.leased)
                rerun.apply(time.time(), _name(user), confirm_effects=confirm_effects)
                _record_rerun(held, user, causes[0].step.name if causes else "", rerun.impact)
            results[run_id] = None
        except (Conflict, NotFound) as error:
            results[run_id] = str(error)
    return results


def _record_rerun(held: HeldRun, user: Any, step: str, impact: Impact, new: str | None = None) -> None:
    counts = {"steps_affected": len(impact.affected), "effects_confirmed": len(impact.effects) or None}
    journal.record_on_run("run.rerun", user, held.record, step[:200], new=new, **counts)


def _name(user: Any) -> str:
    return str(user.get_username()) if user else ""

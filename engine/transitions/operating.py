"""What operators do to runs: cancel, rerun, and retry after a failure."""

import time
from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from engine import access
from engine.actors import Actor
from engine.core.errors import Conflict, Forbidden, NotFound, ToolsNodeError
from engine.core.scheduling.reruns import Impact, Rerun, cancel_tree
from engine.core.scheduling.safeguards import CallInFlight
from engine.core.states import ENDED, RunStatus
from engine.core.values import JsonObject, load
from engine.hooks import review
from engine.transitions.audit_log import record_on_run
from engine.transitions.locked_run import LockedRun, locked_run


def cancel_run(run_id: UUID, *, user: Actor) -> None:
    """Cancelling a cancelled run changes nothing."""
    access.require(user, access.OPERATE_RUNS)
    with locked_run(run_id, cancelling=True) as held:
        status = held.tree.run.status
        if status not in ENDED:
            cancel_tree(held.tree, time.time(), leased=held.leased)
            record_on_run("run.cancelled", user, held.record)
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
    preview: str | None = None,
    user: Actor,
) -> Impact:
    """A dry run raises what the rerun would, except that it leaves the side effects to be confirmed."""
    access.require(user, access.OPERATE_RUNS)
    with locked_run(run_id) as held:
        target, unsettled = held.tree.find(step), review.answers.get().unsettled_answers(run_id)
        rerun = Rerun(
            held.tree, [target], leased=held.leased, output=output, input=input, unsettled=unsettled
        )
        actor = held.actor(user, confirm_effects=confirm_effects or dry_run)
        if dry_run:
            with suppress(CallInFlight):
                rerun.check(actor, preview=preview)
            return rerun.impact
        impact = rerun.apply(time.time(), user.get_username(), actor, preview=preview)
        if output is not None:
            review.answers.get().overrule(run_id, step)
        _record_rerun(held, user, step, impact, new=rerun.by_hand)
    return impact


def retry_failed_runs(
    run_ids: Iterable[UUID], *, confirm_effects: bool = False, user: Actor
) -> dict[UUID, ToolsNodeError | None]:
    """Reruns each run from the steps that failed it. Returns, for each, why not, or None."""
    access.require(user, access.OPERATE_RUNS)
    results: dict[UUID, ToolsNodeError | None] = {}
    for run_id in run_ids:
        try:
            with locked_run(run_id) as held:
                if held.record.status != RunStatus.FAILED:
                    raise Conflict(f"The run has not failed: its status is {held.record.status}.")
                causes = held.tree.root.root_causes()
                if not causes and load(held.record.error or "{}").get("kind") != "corrupt":
                    raise Conflict("No step failed: the flow's `output` did, and would fail in the same way.")
                rerun = Rerun(held.tree, causes, leased=held.leased)
                actor = held.actor(user, confirm_effects=confirm_effects)
                impact = rerun.apply(time.time(), user.get_username(), actor, in_bulk=True)
                _record_rerun(held, user, causes[0].step.name if causes else "", impact)
            results[run_id] = None
        except (Conflict, Forbidden, NotFound) as error:
            results[run_id] = error.with_traceback(None)  # Its frames would keep the run in memory.
    return results


def _record_rerun(held: LockedRun, user: Actor, step: str, impact: Impact, new: str | None = None) -> None:
    counts = {"steps_affected": len(impact.affected), "effects_confirmed": len(impact.effects) or None}
    record_on_run("run.rerun", user, held.record, step[:200], new=new, **counts)

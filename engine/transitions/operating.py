"""What operators do to runs: cancel, rerun, and retry after a failure."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from uuid import UUID

from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor
from engine.attachments import admit_references, give_to_run
from engine.core.errors import Conflict, Forbidden, NotFound, ToolsNodeError
from engine.core.scheduling.reruns import Impact, Rerun, cancel_tree
from engine.core.scheduling.safeguards import CallInFlight, NeedsConfirmation, StalePreview
from engine.core.states import ENDED, RunStatus
from engine.core.values import JsonObject, digest, load
from engine.hooks import review
from engine.runtime import clock
from engine.transitions.audit_log import record_on_run
from engine.transitions.locked_run import LockedRun, locked_run


class UnconfirmedRetry(Conflict):
    """A run's retry may repeat a side effect, and goes ahead only if confirmed with this `preview`."""

    def __init__(self, step_names: str, preview: str) -> None:
        self.step_names, self.preview = step_names, preview
        super().__init__(
            f"This may repeat the side effects of {step_names}. "
            "To go on, send confirm_effects together with this answer's previews."
        )


def cancel_run(run_id: UUID, *, user: Actor) -> None:
    """Cancelling a cancelled run changes nothing."""
    access.require(user, access.OPERATE_RUNS)
    with locked_run(run_id, cancelling=True) as locked:
        status = locked.tree.run.status
        if status not in ENDED:
            cancel_tree(locked.tree, clock.now(), leased=locked.leased)
            record_on_run("run.cancelled", user, locked.record)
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
    """Executes a step again, or replaces its output, and returns what that affects.

    A dry run changes nothing. It raises what the rerun would, but asks for no confirmation of side effects.
    `confirm_effects` counts only with a `preview`, which the rerun outdates. So a request that is sent twice
    repeats no side effect twice.
    """
    access.require(user, access.OPERATE_RUNS)
    with locked_run(run_id) as locked:
        target, unsettled = locked.tree.find(step), review.answers.get().unsettled_answers(run_id)
        edit, attachments = admit_references(
            user, {"input": input, "output": output}, replacing=locked.values_of(step)
        )
        rerun = Rerun(locked.tree, [target], leased=locked.leased, unsettled=unsettled, **edit)
        requester = locked.requester(user, confirm_effects=dry_run or (confirm_effects and bool(preview)))
        if dry_run:
            with suppress(CallInFlight):
                rerun.check(requester, preview=preview)
            return rerun.impact
        try:
            impact = rerun.apply(clock.now(), user.get_username(), requester, preview=preview)
        except NeedsConfirmation as error:
            raise Conflict(
                f"This may repeat the side effects of {error.step_names}. "
                "To go on, send confirm_effects together with the preview that a dry_run gives."
            ) from None
        give_to_run(run_id, attachments)
        if output is not None:
            review.answers.get().overrule(run_id, step)
        _record_rerun(locked, user, step, impact, new=rerun.by_hand)
    return impact


def retry_failed_runs(
    run_ids: Iterable[UUID],
    *,
    confirm_effects: bool = False,
    previews: Mapping[str, object] | None = None,
    user: Actor,
) -> dict[UUID, ToolsNodeError | None]:
    """Reruns each run from the steps that failed it. Returns each run's refusal, or None for success.

    `confirm_effects` covers only the runs whose ids are in `previews`, and only the failure that each preview
    was given for. So a request that is sent twice repeats no side effect twice.
    """
    access.require(user, access.OPERATE_RUNS)
    results: dict[UUID, ToolsNodeError | None] = {}
    for run_id in dict.fromkeys(run_ids):
        try:
            with locked_run(run_id) as locked:
                _retry_run(locked, user, confirm_effects, (previews or {}).get(str(run_id)))
            results[run_id] = None
        except (Conflict, Forbidden, NotFound) as error:
            results[run_id] = error.with_traceback(None)  # Its frames would keep the run in memory.
    return results


def _retry_run(locked: LockedRun, user: Actor, confirm_effects: bool, seen: object) -> None:
    if locked.record.status != RunStatus.FAILED:
        raise Conflict(f"The run has not failed: its status is {locked.record.status}.")
    causes = locked.tree.root.root_causes()
    if not causes and load(locked.record.error or "{}").get("kind") != "corrupt":
        raise Conflict("No step failed: the flow's `output` did, and would fail in the same way.")
    rerun, run = Rerun(locked.tree, causes, leased=locked.leased), locked.tree.run
    preview = digest([run.id, run.finished_at, rerun.impact.effects, rerun.impact.preview])
    if seen is not None and seen != preview:
        raise StalePreview(_("The run has failed again or changed since your preview. Look at it again."))
    requester = locked.requester(user, confirm_effects=confirm_effects and seen is not None)
    try:
        impact = rerun.apply(clock.now(), user.get_username(), requester, in_bulk=True)
    except NeedsConfirmation as error:
        refusal = UnconfirmedRetry(error.step_names, preview)
    else:
        _record_rerun(locked, user, causes[0].step.name if causes else "", impact)
        return
    raise refusal  # Out here it has no context, whose frames would keep the run in memory.


def _record_rerun(locked: LockedRun, user: Actor, step: str, impact: Impact, new: str | None = None) -> None:
    counts = {"steps_affected": len(impact.affected), "effects_confirmed": len(impact.effects) or None}
    record_on_run("run.rerun", user, locked.record, step[:200], new=new, **counts)

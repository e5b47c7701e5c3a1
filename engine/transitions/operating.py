"""What operators do to runs: cancel, rerun, move to another version, and retry after a failure."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from uuid import UUID

from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor
from engine.attachments import admit_references, give_to_run
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound, ToolsNodeError
from engine.core.scheduling.moves import Move
from engine.core.scheduling.reruns import Impact, Rerun, cancel_tree
from engine.core.scheduling.safeguards import CallInFlight, NeedsConfirmation, Requester, StalePreview
from engine.core.states import ENDED, RunStatus
from engine.core.values import JsonObject, digest, load
from engine.hooks import review
from engine.runtime import clock
from engine.transitions.audit_log import record_on_run
from engine.transitions.locked_run import LockedRun, locked_run
from engine.transitions.moving import RunMove, Version


class UnconfirmedRetry(Conflict):
    """A run's retry may repeat or change a side effect, and must be confirmed with this `preview`."""

    def __init__(self, why: NeedsConfirmation, preview: str) -> None:
        self.repeated_names, self.changed_names, self.preview = why.repeated_names, why.changed_names, preview
        super().__init__(f"{why.risk} To go on, send confirm_effects together with this answer's previews.")


def cancel_run(run_id: UUID, *, user: Actor) -> None:
    """Cancelling a cancelled run changes nothing."""
    access.require_cancel(user, run_id)
    with locked_run(run_id, cancelling=True) as locked:
        status = locked.tree.run.status
        if status not in ENDED:
            cancel_tree(locked.tree, clock.now(), leased=locked.leased)
            record_on_run("run.cancelled", user, locked.record)
        elif status is not RunStatus.CANCELLED:
            raise Conflict(f"The run has already {status}.")


def rerun_step(
    run_id: UUID,
    step: str | None,
    *,
    version: Version | None = None,
    output: JsonObject | None = None,
    input: JsonObject | None = None,
    confirm_effects: bool = False,
    dry_run: bool = False,
    preview: str | None = None,
    user: Actor,
) -> Impact:
    """Executes a step again, or replaces its output, and returns what that affects.

    With a `version`, the run first moves to that version of its flow, and `step` may be None.

    A dry run changes nothing. It raises what the rerun would, but asks for no confirmation of side effects.
    `confirm_effects` counts only with a `preview`, which the rerun outdates. So a request that is sent twice
    repeats no side effect twice.
    """
    access.require(user, access.OPERATE_RUNS)
    if step is None and (version is None or output is not None or input is not None):
        raise InvalidInput(Fault(("node",), "It is required, except to move a run with `version` alone."))
    with locked_run(run_id) as locked:
        edit, attachments = admit_references(
            user, {"input": input, "output": output}, replacing=locked.values_of(step or "")
        )
        requester = locked.requester(user, confirm_effects=dry_run or (confirm_effects and bool(preview)))
        moving = None if version is None else RunMove(locked, version, user)
        try:
            if moving and moving.is_needed:
                impact = _move(locked, moving, step, edit, requester, preview, dry_run=dry_run)
            elif step is not None:
                impact = _rerun(locked, user, step, edit, requester, preview, dry_run=dry_run)
            else:
                raise Conflict(_("The run is on that version already."))
        except NeedsConfirmation as error:
            raise Conflict(
                f"{error.risk} To go on, send confirm_effects together with the preview that a dry_run gives."
            ) from None
        if not dry_run:
            give_to_run(run_id, attachments)
            if step is not None and output is not None:
                review.answers.get().overrule(run_id, step)
    return impact


def _rerun(
    locked: LockedRun,
    user: Actor,
    step: str,
    edit: JsonObject,
    requester: Requester,
    preview: str | None,
    *,
    dry_run: bool,
) -> Impact:
    target, unsettled = locked.tree.find(step), review.answers.get().unsettled_answers(locked.run_id)
    rerun = Rerun(locked.tree, [target], leased=locked.leased, unsettled=unsettled, **edit)
    if dry_run:
        with suppress(CallInFlight):
            rerun.check(requester, preview=preview)
    else:
        rerun.apply(clock.now(), user.get_username(), requester, preview=preview)
        _record_rerun(locked, user, step, rerun.impact, new=rerun.by_hand)
    return rerun.impact


def _move(
    locked: LockedRun,
    moving: RunMove,
    step: str | None,
    edit: JsonObject,
    requester: Requester,
    preview: str | None,
    *,
    dry_run: bool,
) -> Impact:
    move = moving.prepare()
    if step is not None:
        move.rerun(step, requester, **edit)
    if dry_run:
        with suppress(CallInFlight):
            move.check(requester, preview=preview)
        locked.discard_changes()
    else:
        move.check(requester, preview=preview)
        moving.store(step, new=next((key for key, value in edit.items() if value is not None), None))
    return move.impact


def retry_failed_runs(
    run_ids: Iterable[UUID],
    *,
    version: Version | None = None,
    confirm_effects: bool = False,
    previews: Mapping[str, object] | None = None,
    user: Actor,
) -> dict[UUID, ToolsNodeError | None]:
    """Reruns each run from the steps that failed it. Returns each run's refusal, or None for success.

    With a `version`, each run moves to that version of its own flow.

    `confirm_effects` covers only the runs whose ids are in `previews`, and only the failure that each preview
    was given for. So a request that is sent twice repeats no side effect twice.
    """
    access.require(user, access.OPERATE_RUNS)
    results: dict[UUID, ToolsNodeError | None] = {}
    for run_id in dict.fromkeys(run_ids):
        try:
            with locked_run(run_id) as locked:
                _retry_run(locked, user, version, confirm_effects, (previews or {}).get(str(run_id)))
            results[run_id] = None
        except (Conflict, Forbidden, InvalidInput, NotFound) as error:
            results[run_id] = error.with_traceback(None)  # Its frames would keep the run in memory.
    return results


def _retry_run(
    locked: LockedRun, user: Actor, version: Version | None, confirm_effects: bool, seen: object
) -> None:
    if locked.record.status != RunStatus.FAILED:
        raise Conflict(f"The run has not failed: its status is {locked.record.status}.")
    run, causes = locked.tree.run, locked.tree.root.root_causes()
    failed_at, moving = run.finished_at, None if version is None else RunMove(locked, version, user)
    change: Move | Rerun
    if moving and moving.is_needed:
        change = moving.prepare()
    elif causes or load(locked.record.error or "{}").get("kind") == "corrupt":
        change = Rerun(locked.tree, causes, leased=locked.leased)
    else:
        raise Conflict("No step failed: the flow's `output` did, and would fail in the same way.")
    preview = digest([run.id, failed_at, change.impact.effects, change.impact.preview])
    if seen is not None and seen != preview:
        raise StalePreview(_("The run has failed again or changed since your preview. Look at it again."))
    requester = locked.requester(user, confirm_effects=confirm_effects and seen is not None)
    try:
        if isinstance(change, Rerun):
            change.apply(clock.now(), user.get_username(), requester, in_bulk=True)
            _record_rerun(locked, user, causes[0].step.name if causes else "", change.impact)
        elif moving:
            change.check(requester, in_bulk=True)
            moving.store()
        return
    except NeedsConfirmation as error:
        refusal = UnconfirmedRetry(error, preview)
    raise refusal  # Out here it has no context, whose frames would keep the run in memory.


def _record_rerun(locked: LockedRun, user: Actor, step: str, impact: Impact, new: str | None = None) -> None:
    counts = {"steps_affected": len(impact.affected), "effects_confirmed": len(impact.effects) or None}
    record_on_run("run.rerun", user, locked.record, step[:200], new=new, **counts)

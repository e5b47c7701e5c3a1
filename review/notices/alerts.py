"""Notes an alert for each channel that wants it, in the transaction that stores what went wrong."""

from collections.abc import Sequence, Set
from typing import Any

from engine.core.states import Reason, RunStatus
from engine.core.values import JsonObject, load
from engine.flows import versions
from engine.hooks.commits import ChangedRun, Changes
from engine.hooks.schedules import SkipReason
from engine.models import Flow, Run
from review.models import Task
from review.notices.models import Alert, Channel

_LONGEST_ERROR_KIND = 100


class FailedRunParticipant:
    """See `engine.hooks.commits`. Only a commit that fails a run needs it."""

    def is_needed(self, changes: Changes) -> bool:
        return any(map(_fails, changes.runs))

    def write(self, changes: Changes, written: Set[str]) -> None:
        failed = [run for run in changes.runs if run.record.id in written and _fails(run)]
        facts = [_failure(run.record.id, run.tree.plan.name, _error(run)) for run in failed]
        _note(Alert.Kind.FAILED_RUN, facts)

    def on_corrupt_run(self, run_id: str) -> None:
        version_id, flow, error = Run.objects.values_list("version", "flow__name", "error").get(id=run_id)
        if not versions.is_test(version_id):
            _note(Alert.Kind.FAILED_RUN, [_failure(run_id, flow, error)])


def note_task_alerts(opened: Sequence[Task]) -> None:
    if unknown := [task for task in opened if Reason.UNKNOWN_OUTCOME in (task.reason, task.cause)]:
        _note(Alert.Kind.UNKNOWN_OUTCOME, _task_facts(unknown))
    if undecidable := [task for task in opened if task.routing_problem]:
        _note(Alert.Kind.UNDECIDABLE_TASK, _task_facts(undecidable))


def note_skipped_time(schedule: str, flow: str, reason: SkipReason) -> None:
    _note(Alert.Kind.SKIPPED_SCHEDULE, [{"flow": flow, "schedule": schedule, "error_kind": reason}])


def _note(kind: Alert.Kind, alerts: Sequence[JsonObject]) -> None:
    """Takes the fields of each alert."""
    channels = Channel.objects.filter(enabled=True, **{f"on_{kind}": True}).only("alert_flows")
    covered = [(channel, set(channel.alert_flow_names)) for channel in channels]
    Alert.objects.bulk_create(
        Alert(channel=channel, kind=kind, **facts)
        for facts in alerts
        for channel, flows in covered
        if not flows or facts["flow"] in flows
    )


def _fails(run: ChangedRun) -> bool:
    return (
        run.tree.run.status is RunStatus.FAILED
        and run.ends_run
        and not run.record.is_test
        and _error(run).get("kind") != "rejected"
    )


def _error(run: ChangedRun) -> Any:
    return load(run.tree.run.error or "{}")


def _failure(run_id: str, flow: str, error: JsonObject) -> JsonObject:
    return {"run_id": run_id, "flow": flow, "step": error.get("node") or "", "error_kind": _kind_of(error)}


def _task_facts(tasks: Sequence[Task]) -> list[JsonObject]:
    names = dict(Flow.objects.filter(id__in={task.flow_id for task in tasks}).values_list("id", "name"))
    return [
        {
            "run_id": task.run_id,
            "task_id": task.pk,
            "flow": names[task.flow_id],
            "step": task.step,
            "error_kind": _kind_of(task.error or {}),
        }
        for task in tasks
    ]


def _kind_of(error: JsonObject) -> str:
    """A tool chooses its errors' kinds, and one that the database cannot store must not fail the commit."""
    return "".join(filter(str.isprintable, str(error.get("kind", ""))[:_LONGEST_ERROR_KIND]))

"""Tells a flow's callbacks that its runs have ended."""

from collections.abc import Collection, Set

from django.urls import reverse

from engine import outbox
from engine.core.values import JsonObject
from engine.hooks.commits import Changes
from engine.models import Callback, Run

_FIELDS = ("id", "flow", "flow__name", "version__number", "status", "output", "error", "finished_at")


class CallbackParticipant:
    """Queues the callbacks' messages in the transaction that ends a run. See `engine.hooks.commits`."""

    def is_needed(self, changes: Changes) -> bool:
        return bool(_ending(changes))

    def write(self, changes: Changes, written: Set[str]) -> None:
        _queue_messages([run_id for run_id in _ending(changes) if run_id in written])

    def on_corrupt_run(self, run_id: str) -> None:
        _queue_messages([run_id])


def _ending(changes: Changes) -> list[str]:
    return [run.record.id for run in changes.runs if run.record.has_callback and run.ends_run]


def _queue_messages(run_ids: Collection[str]) -> None:
    """Call it in the transaction that has just ended these runs."""
    if not run_ids:
        return
    # Read only the columns written when the run ended, because the rest of a corrupt run may be unreadable.
    runs = list(Run.objects.filter(id__in=run_ids).order_by("id").values(*_FIELDS))
    callbacks = Callback.objects.filter(flow__in={run["flow"] for run in runs}, enabled=True)
    pairs = [
        (callback, run)
        for callback in callbacks.select_related("flow")
        for run in runs
        if run["flow"] == callback.flow_id
    ]
    outbox.enqueue(
        [
            (callback, event, outbox.event_body(event, _event_data(dict(run))))
            for callback, run in pairs
            for event in [f"run.{run['status']}"]
        ],
        runs=[run["id"] for _, run in pairs],
    )


def _event_data(run: JsonObject) -> JsonObject:
    return {
        "id": str(run["id"]),
        "flow": run["flow__name"],
        "version": run["version__number"],
        "status": run["status"],
        "output": run["output"],
        "error": run["error"] and {key: value for key, value in run["error"].items() if key != "traceback"},
        "finished_at": run["finished_at"].isoformat(),
        "url": outbox.link(reverse("engine:run", args=[run["id"]])),
    }

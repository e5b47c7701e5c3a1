"""Listing, retrying and cancelling the runs of one file."""

import io
import time
from collections import Counter

import pytest
from django.utils import timezone

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import AuditEntry, Run, Upload
from engine.runner import execute_batch
from engine.runner.leased_run import LeasedRun
from engine.transitions import start_run
from engine.transitions.commits import commit_runs
from engine.transitions.leases import lease_runs
from engine.transitions.records import read_runs, read_steps
from engine.uploads import cancelling, checking, results
from engine.uploads.jobs import advance_due
from engine.uploads.progress import is_idle, runs_of
from engine.uploads.receiving import receive
from engine.uploads.starting import confirm, start_block
from engine.web.views import listing
from review.models import Decision, Queue, Task
from review.tasks.apply_decision import settle_due


def first_block_started(node, rows):
    publish_flow({"name": "f", "nodes": {"a": node}}, user=SYSTEM)
    upload = receive(
        "f", io.BytesIO("\n".join(["n", *map(str, range(rows))]).encode()), "rows.csv", user=SYSTEM
    )
    advance_due()
    confirm(upload.id, Upload.objects.get().revision, user=SYSTEM)
    return start_block(upload.id)


def statuses(upload):
    return Counter(runs_of(upload).values_list("status", flat=True))


def test_a_files_failures_are_listed_and_retried_in_batches_without_other_runs(visit, monkeypatch):
    monkeypatch.setattr(listing, "MOST_RETRIED", 8)
    upload = first_block_started({"tool": "probe", "config": {"fail": 1, "retryable": False}}, 13)
    other, _ = start_run("f", {}, user=SYSTEM)
    execute_batch()
    rejected = runs_of(upload).filter(id=upload.run_id(0))
    rejected.update(error={"kind": "rejected", "message": "Fraud"})
    operator = visit("operator")
    assert "Retry the failed runs" in operator.get(f"/files/{upload.id}/").text
    assert len(operator.get(f"/runs/?file={upload.id}&status=failed").context["rows"]) == 13
    assert operator.get("/runs/?file=x").status_code == 422
    assert visit("reviewer").get(f"/runs/?file={upload.id}").status_code == 422
    assert visit("viewer").post("/runs/retry/", {"file": upload.id}).status_code == 403

    page = operator.post("/runs/retry/", {"file": upload.id}, follow=True)
    assert "Retried 8 of 8" in page.text and "4 more runs have failed" in page.text
    page = operator.post("/runs/retry/", {"file": upload.id, "after": page.context["after"]}, follow=True)
    assert "Retried 4 of 4" in page.text and "Go on" not in page.text
    execute_batch()
    assert statuses(upload) == {"succeeded": 12, "failed": 1}
    assert Run.objects.get(id=other.id).status == "failed"


def test_a_retry_by_file_asks_before_it_repeats_a_side_effect(visit, probe):
    upload, operator = (
        first_block_started({"tool": "probe_once", "config": {"fail": 1}}, 2),
        visit("operator"),
    )
    execute_batch()
    page = operator.post("/runs/retry/", {"file": upload.id}, follow=True)
    assert "Retried 0 of 2" in page.text and statuses(upload) == {"failed": 2}
    rest = {"run": page.context["held_back"], "confirm": "on"}
    page = operator.post(page.redirect_chain[-1][0], rest, follow=True)
    assert "Retried 2 of 2" in page.text and "Back to the file" in page.text


def test_cancelling_a_file_stops_its_queued_runs_and_its_unstarted_rows_at_once(visit, probe, monkeypatch):
    monkeypatch.setattr(checking, "BLOCK_ROWS", 5)
    monkeypatch.setattr(cancelling, "BATCH", 2)
    upload, operator = first_block_started({"tool": "probe"}, 7), visit("operator")
    other, _ = start_run("f", {}, user=SYSTEM)
    assert "being cancelled" in operator.post(f"/files/{upload.id}/cancel/", follow=True).text
    start_block(upload.id)
    execute_batch()
    assert [call["run"] for call in probe.calls("a")] == [str(other.id)]
    assert statuses(upload) == {"cancelled": 5}

    Upload.objects.update(due_at=0)
    advance_due()
    upload.refresh_from_db()
    assert upload.stage == "cancelled" and is_idle(upload)
    assert [(each["status"], each["input"]) for each in results.records(upload)] == [
        ("cancelled", {"n": str(n)}) for n in range(7)
    ]
    again = operator.post(f"/files/{upload.id}/cancel/", follow=True)
    assert "7 of 7 runs finished" in again.text and "Cancel the unfinished runs" not in again.text


def finish_cancelling(monkeypatch, runs):
    monkeypatch.setattr(cancelling, "BATCH", 100)
    Upload.objects.update(due_at=0)
    advance_due()
    assert Upload.objects.get().stage == "cancelled"
    assert Run.objects.filter(status="cancelled").exclude(finished_at=None).count() == runs
    assert AuditEntry.objects.filter(event="run.cancelled").count() == runs


@pytest.mark.parametrize("undo_seconds", [0, 600])
def test_no_approval_is_taken_while_a_files_runs_are_being_cancelled(
    visit, api_as, probe, monkeypatch, caplog, undo_seconds
):
    monkeypatch.setattr(cancelling, "BATCH", 0)
    Queue(name="default", undo_seconds=undo_seconds).save()
    upload = first_block_started({"tool": "probe_once", "review": {"before": True}}, 2)
    execute_batch()
    admin, operator = api_as("admin"), visit("operator")
    first, second = admin.tasks()
    if undo_seconds:
        admin.decide(first)
    operator.post(f"/files/{upload.id}/cancel/")

    refused = admin.post(f"/tasks/{second['id']}/decision", {"action": "accept"})
    assert refused.status_code == 409 and "being cancelled" in refused.text
    Decision.objects.update(undo_until=timezone.now())
    Task.objects.exclude(settles_at=None).update(settles_at=timezone.now())
    settle_due()
    execute_batch()
    assert probe.calls("a") == [] and "could not take effect" not in caplog.text
    assert operator.get(f"/runs/{first['run']}/").status_code == 200

    finish_cancelling(monkeypatch, 2)
    assert [task.status for task in Task.objects.all()] == ["closed", "closed"]
    assert [each.state for each in Decision.objects.all()] == (["void"] if undo_seconds else [])


def test_a_worker_that_holds_a_run_of_a_cancelled_file_begins_no_call(visit, probe, monkeypatch):
    monkeypatch.setattr(cancelling, "BATCH", 0)
    upload, now = first_block_started({"tool": "probe_once"}, 1), time.time()
    [record] = lease_runs(upload.flow_id, due_by=now, most=1, token=1, until=now + 600)
    hold = LeasedRun(record, [])

    def advance():
        commit = hold.advance(
            now,
            calling=True,
            begins_at_once=lambda *_: True,
            may_call=lambda _: True,
            is_turn_over=lambda: False,
        )
        return len(hold.calls), len(commit_runs([commit]))

    visit("operator").post(f"/files/{upload.id}/cancel/")
    assert advance() == (1, 0)  # The write that would let the call begin is refused.
    hold.rebase(read_runs([record.id])[0], read_steps([record.id])[record.id])
    assert advance() == (0, 1)
    finish_cancelling(monkeypatch, 1)
    assert Run.objects.filter(lease=None, due_at=None).exists() and not Task.objects.exists()

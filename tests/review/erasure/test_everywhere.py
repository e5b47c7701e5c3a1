"""A marker goes wherever a subject's data can, and after the erasure it is nowhere."""

import io
import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from engine.actors import SYSTEM
from engine.attachments import upload
from engine.attachments.storage import put_derived
from engine.classifier import import_examples
from engine.classifier.vectors import store_vectors
from engine.core.scheduling.answers import Answer
from engine.core.states import Action
from engine.models import AuditEntry, Callback, ExampleSet, Flow, Message, Run, Upload
from engine.runner import execute_batch
from engine.runs.test_runs import start_test
from engine.transitions.pruning import prune_runs
from engine.uploads import documents, jobs, receiving, results, starting
from review.learning.replaying import replay_queued
from review.learning.replays import start_replay
from review.models import Task
from review.notices.digests import gather
from review.notices.models import Alert, Channel
from review.tasks.deciding import decide
from review.tasks.guest import Guest
from tests.review.erasure import tables
from tests.review.learning.team import ROWS, Team
from toolsnode_site.models import User

MARKER = "zqmarkerqz"
WHO = "{{ input.who }}"
ASK = {"when": "{{ true }}", "prompt": "Is this {{ input.who }}?", "reuse": True}
ORDER = {
    "look": {"tool": "probe", "cache": {"ttl": 600}, "input": {"who": WHO}},
    "copy": {"tool": "copy_file", "input": {"file": "{{ input.file }}"}},
    "check": {
        "tool": "probe",
        "needs": ["look", "copy"],
        "input": {"who": WHO, "file": "{{ input.file }}"},
        "review": ASK,
    },
    "paid": {
        "tool": "event",
        "needs": ["check"],
        "config": {"name": "payment"},
        "input": {"key": "{{ input.order }}"},
    },
}
ECHO = {"say": {"tool": "echo"}}


def marked():
    with connection.cursor() as cursor:
        return tables.tables_with(MARKER, cursor, connection.introspection.table_names())


def file_of(name):
    attachment = upload(User.objects.get(username="admin"), f"Dear {MARKER}".encode(), f"{MARKER}-{name}.txt")
    put_derived(attachment, "document.json", MARKER.encode())
    return attachment


def place_order(site, post, number):
    """It has a key, files, a cache entry, a notice, a corrected task, a rerun, events and a callback."""
    key = f"{MARKER}-{number}"
    run = site.settle(
        site.api.start(
            "order", {"who": MARKER, "order": key, "file": file_of("in").reference}, idempotency_key=key
        )
    )
    Channel.objects.update(quiet_until=timezone.now())
    gather()
    comment = f'"comment":"{MARKER} \\ \0 漢'
    site.decide(
        run, "check", "edit", output={"who": MARKER, "file": file_of("edit").reference}, comment=comment
    )
    post(key, {"payer": MARKER, "file": file_of("event").reference}, id=key)
    post(key, {"again": MARKER})
    assert site.settle(run)["status"] == "succeeded"
    assert site.rerun(run, "paid", output={"data": {"payer": f"{MARKER}!"}})["status"] == "succeeded"


def start_files(site):
    schema = {"type": "object", "properties": {"who": {"type": "string"}, "n": {"type": "integer"}}}
    site.publish(ECHO, name="rows", subject=WHO, input_schema=schema)
    text = f"Orders of {MARKER}\n\nwho,n\n{MARKER},1\nother,2\n{MARKER},{MARKER}\n"
    rows = receiving.receive("rows", io.BytesIO(text.encode()), f"{MARKER}.csv", user=SYSTEM)
    schema["properties"]["file"] = {"type": "object", "format": "attachment"}
    site.publish(ECHO, name="letters", subject=WHO, input_schema=schema)
    files = [file_of("first"), documents.FailedFile(f"{MARKER}.pdf", "It is too large.")]
    batch = documents.receive_documents("letters", "file", files, {"who": MARKER}, user=SYSTEM)
    receiving.leave_for_checking(batch.id)
    jobs.advance_due()
    for each in Upload.objects.all():
        starting.confirm(each.id, each.revision, skip_bad_rows=True, user=SYSTEM)
    jobs.advance_due()
    execute_batch()
    return rows.id, batch.id


def teach(site):
    import_examples("help", ROWS)
    node = {"tool": "classify", "config": {"examples": "help"}, "review": {"below": 1}}
    site.publish({"intent": node}, name="triage", subject="{{ input.text | trim }}")
    team = Team(site.api)
    team.teach(f" {MARKER} ", "refund")
    team.retrain()
    store_vectors(ExampleSet.objects.get().pk, [MARKER], np.zeros((1, 4)))
    start_replay("triage", "intent", user=SYSTEM)
    replay_queued()


def ask_guest(site):
    review = {"when": "{{ true }}", "guest": "{{ input.who }}@example.com"}
    run = site.run({"ask": {"tool": "echo", "review": review}}, {"who": MARKER}, name="guest", subject=WHO)
    answer = Answer(action=Action.ACCEPT, comment=MARKER)
    decide(Task.objects.get(run=run["id"]).pk, answer, user=Guest(f"{MARKER}@example.com"))
    assert site.settle(run)["status"] == "succeeded"


def raise_alerts(site):
    """The first failure's alerts are in digests, and the second's still wait for one."""
    Channel.objects.update(on_failed_run=True)
    site.publish({"say": {"tool": "echo", "input": {"n": "{{ input.who + 1 }}"}}}, name="fails", subject=WHO)
    for _failure in range(2):
        assert site.settle(site.api.start("fails", {"who": MARKER}))["status"] == "failed"
        Message.objects.update(status=Message.Status.SENT, due_at=None)
        gather()
    assert len(alert_digests()) == Alert.objects.count() == len(Channel.Kind)


def alert_digests():
    return [body for body in Message.objects.values_list("body", flat=True) if "1 failed run" in str(body)]


@pytest.mark.parametrize("storage", ["folder"], indirect=True)
def test_a_subjects_data_is_in_no_table_or_file_after_its_erasure(site, post, storage, sign_in, capsys):
    site.publish(ORDER, name="order", subject=WHO)
    Callback.objects.create(flow=Flow.objects.get(), address="http://127.0.0.1:9/never-called")
    for kind in Channel.Kind:
        Channel.objects.create(queue_id="default", kind=kind, address="http://127.0.0.1:9/never-called")
    place_order(site, post, 1)
    assert prune_runs(timezone.now() + timedelta(minutes=1)) == 1
    place_order(site, post, 2)
    rows, batch = start_files(site)
    teach(site)
    ask_guest(site)
    raise_alerts(site)
    draft = {"name": "draft", "subject": WHO, "nodes": ECHO}
    start_test(json.dumps(draft), {"who": MARKER}, user=SYSTEM)
    execute_batch()
    assert marked() == tables.WITH_CONTENT
    assert tables.files_with(MARKER, storage.files())
    log = list(AuditEntry.objects.order_by("id").values_list("id", "at", "event", "flow", "run", "subject"))

    call_command("erase", "--subject", MARKER, "--dry-run")
    preview = json.loads(capsys.readouterr().out)
    assert marked() == tables.WITH_CONTENT
    call_command("erase", "--subject", MARKER, "--as", "admin")
    report = json.loads(capsys.readouterr().out)

    assert marked() == set()
    assert storage.files() == alert_digests() == []
    with connection.cursor() as cursor:
        present = tables.WITH_ROWS_OF_A_RUN & set(connection.introspection.table_names())
        assert [table for table in present if tables.rows_of(table, cursor)] == []
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        assert tables.files_with(MARKER, database.parent.glob(f"{database.name}*")) == []
    assert report == preview | {"dry_run": False}
    assert (len(report["runs"]), report["tasks"], report["events"], report["models"]) == (9, 4, 4, ["help@2"])

    entries = AuditEntry.objects.order_by("id")
    assert list(entries.values_list("id", "at", "event", "flow", "run", "subject"))[: len(log)] == log
    assert [each.actor for each in entries.filter(event="task.decided")] == [*["admin"] * 3, "(erased)"]
    assert [each.actor for each in entries.filter(event="run.erased")] == ["admin"] * 9
    assert [run.input["who"] for run in Run.objects.all()] == ["other"]
    statuses = [record["status"] for record in results.records(Upload.objects.get(id=rows))]
    assert statuses == ["removed", "succeeded", "skipped"]
    page = sign_in("admin")
    files = [f"/files/{id}/{more}" for id in (rows, batch) for more in ("", "results.csv")]
    for path in (*files, "/files/", "/inbox/history/", "/admin/engine/auditentry/", "/quality/"):
        assert page.get(path).status_code == 200, path

"""Writing a reference gives nobody access that they lacked, and cannot misname a file."""

import io
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from engine.attachments.removal import remove_now
from engine.core.errors import InvalidInput
from engine.core.scheduling.answers import Answer
from engine.models import Attachment, Flow, InboundWebhook, Run, Schedule
from engine.runs.test_runs import answer_test_run, start_test
from engine.runtime import clock
from engine.triggers import inbound
from engine.triggers.schedules import fire_due
from engine.uploads.jobs import advance_if_small
from engine.uploads.receiving import receive
from engine.uploads.starting import confirm
from review.models import Queue
from review.tasks.apply_decision import settle_due
from tests.review.attachments.holdings import QUEUE_READERS, RUN_READERS, asks, held, lie

READ = {"read": {"tool": "read_text", "input": {"file": "{{ input.file }}"}}}
WAIT = {"wait": {"tool": "event", "config": {"name": "scan"}, "input": {"key": "a"}}}


@pytest.fixture
def foreign(file_of, start):
    """A file that another run holds, which every operator may therefore read."""
    file = file_of("admin", "foreign")
    start({"a": {"tool": "echo"}}, {"file": file}, name="other")
    return file


def refused_at(response):
    assert response.status_code == 422, response.text
    return [fault["path"] for fault in response.json()["detail"]]


def remove_all_unused():
    return remove_now(Attachment.objects.values_list("id", flat=True))


def test_a_start_takes_only_what_its_sender_may_read(admin, file_of):
    flow, mine, theirs = admin.publish({"name": "f", "nodes": READ}), file_of("admin"), file_of("operator")
    body = {"input": {"files": [mine, theirs]}, "idempotency_key": "k"}
    assert refused_at(admin.post(f"/flows/{flow}/runs", body)) == ["input.files[1]"]
    bulk = admin.post(f"/flows/{flow}/runs/bulk", {"inputs": [{}, {"file": mine}, {"file": theirs}]})
    assert refused_at(bulk) == ["inputs[2].file"]
    assert not Run.objects.exists()

    run = admin.start(flow, {"file": lie(mine)}, idempotency_key="k")
    assert (run["input"], held(run)) == ({"file": mine}, ["a.txt"])
    assert admin.start(flow, {"file": lie(mine)}, idempotency_key="k")["id"] == run["id"]
    inputs = [{}, {"file": {"attachment": mine["attachment"]}}]
    ids = admin.post(f"/flows/{flow}/runs/bulk", {"inputs": inputs}).json()["ids"]
    assert ([held(id) for id in ids], admin.run(ids[1])["input"]) == ([[], ["a.txt"]], {"file": mine})


def test_a_test_run_takes_only_what_its_admin_may_read(users, file_of, work):
    source, admin = json.dumps({"name": "f", "nodes": {"ask": asks()}}), users["admin"]
    with pytest.raises(InvalidInput, match="no such attachment"):
        start_test(source, {"file": file_of("operator")}, user=admin)
    run = start_test(source, {"file": file_of("admin", "first")}, user=admin)
    work()
    with pytest.raises(InvalidInput, match="no such attachment"):
        answer_test_run(run, "ask", 1, Answer("edit", {"file": file_of("operator")}), user=admin)
    answer_test_run(run, "ask", 1, Answer("edit", {"file": file_of("admin", "second")}), user=admin)
    assert held(run) == ["first", "second"]


def test_the_rows_of_a_file_give_only_what_their_starter_may_read(admin, users, file_of):
    flow, mine, user = admin.publish({"name": "f", "nodes": READ}), file_of("admin", "mine"), users["admin"]
    rows = "\n".join(json.dumps({"file": lie(each)}) for each in (mine, file_of("operator")))
    upload = receive(flow, io.BytesIO(rows.encode()), "rows.jsonl", user=user)
    advance_if_small(upload.id)
    upload.refresh_from_db()
    confirm(upload.id, upload.revision, skip_bad_rows=True, user=user)
    advance_if_small(upload.id)
    first, *others = Run.objects.order_by("id")
    assert (first.input, held(first.id)) == ({"file": mine}, ["mine"])
    assert not any(held(run.id) for run in others)


def test_a_schedule_keeps_and_gives_what_its_admin_gave(admin, users, file_of, sign_in):
    flow, mine = Flow.objects.get(name=admin.publish({"name": "f", "nodes": READ})), file_of("admin", "mine")
    form = {"name": "s", "flow": flow.pk, "user": users["operator"].pk, "enabled": "on", "cron": "0 9 * * *"}

    def add(file):
        given = form | {"time_zone": "UTC", "input": json.dumps({"file": file})}
        return sign_in("admin").post("/admin/engine/schedule/add/", given)

    assert "no such attachment" in add(file_of("operator")).text
    assert add(lie(mine)).status_code == 302
    assert remove_all_unused() == 1
    Schedule.objects.update(next_at=clock.now_datetime())
    fire_due()
    assert (Run.objects.get().input, held(Run.objects.get().id)) == ({"file": mine}, ["mine"])


def test_a_webhooks_sender_gives_nothing(admin, users, foreign, start, work):
    flow = Flow.objects.get(name=admin.publish({"name": "f", "nodes": READ}))
    starting = InboundWebhook.objects.create(name="a", flow=flow, user=users["admin"])
    posting = InboundWebhook.objects.create(name="b", event="scan", event_key="a", user=users["admin"])
    waiting = start(WAIT)
    started, _ = inbound.start_from_message(starting, flow.name, "1", {"file": foreign})
    inbound.post_from_message(posting, "2", {"file": foreign})
    work()
    assert "holds no attachment" in admin.run(str(started))["error"]["message"]
    assert (admin.run(waiting)["status"], held(waiting)) == ("succeeded", [])


def test_an_event_keeps_its_file_until_a_run_takes_it(admin, file_of, work):
    mine, event = file_of("admin", "mine"), {"name": "scan", "key": "a"}
    run = admin.start(admin.publish({"name": "f", "nodes": WAIT}))
    assert refused_at(admin.post("/events", event | {"data": [file_of("operator")]})) == ["data[0]"]
    assert admin.post("/events", event | {"data": lie(mine)}).status_code == 202
    assert (remove_all_unused(), held(run)) == (1, [])
    work()  # The step begins to wait, and is given the event.
    work()
    assert (admin.run(run)["steps"]["wait"]["output"]["data"], held(run)) == (mine, ["mine"])


def test_a_reviewer_adds_their_own_file_and_no_other(start, api_as, file_of, foreign, readers):
    reviewer, own, given = api_as("reviewer"), file_of("reviewer", "own"), file_of("admin", "given")
    run = start({"ask": asks()}, {"given": given})
    [task] = reviewer.tasks(run)
    for part, action in (("output", "edit"), ("input", "retry")):
        refusal = reviewer.post(f"/tasks/{task['id']}/decision", {"action": action, part: {"file": foreign}})
        assert refused_at(refusal) == [f"{part}.file"]
    decided = reviewer.decide(task, "edit", output={"file": lie(own), "given": lie(given)})
    assert decided["decision"]["output"] == {"file": own, "given": given}
    assert (held(run), readers(own), readers(foreign)) == (["given", "own"], QUEUE_READERS, RUN_READERS)


def test_a_held_answer_gives_its_file_only_when_it_takes_effect(start, api_as, file_of, readers, monkeypatch):
    reviewer, undone, kept = api_as("reviewer"), file_of("reviewer", "undone"), file_of("reviewer", "kept")
    run = start({"ask": asks()})
    Queue.objects.update(undo_seconds=600)
    [task] = reviewer.tasks(run)
    reviewer.decide(task, "edit", output={"file": undone})
    assert reviewer.post(f"/tasks/{task['id']}/undo").status_code == 200
    reviewer.decide(task, "edit", output={"file": kept})
    assert (remove_all_unused(), held(run), readers(kept)) == (0, [], {"reviewer"})

    later = clock.now() + 601
    monkeypatch.setattr(clock, "now", lambda: later)
    settle_due()
    assert (held(run), readers(kept), readers(undone)) == (["kept"], QUEUE_READERS, {"reviewer"})


def test_under_a_quorum_only_an_operator_sees_the_files_of_a_dispute(start, api_as, file_of, readers):
    run, first, second = start({"ask": asks(quorum=2)}), file_of("reviewer"), file_of("admin")
    [task] = api_as("admin").tasks(run)
    api_as("reviewer").decide(task, "edit", output={"file": first})
    assert readers(first) == {"reviewer"}
    api_as("admin").decide(task, "edit", output={"file": second})
    assert (readers(second), held(run)) == ({"admin", "operator"}, [])
    api_as("operator").decide(task, "edit", output={"file": first})
    assert (readers(first), held(run)) == (QUEUE_READERS, ["a.txt"])


def test_a_rerun_takes_only_what_its_operator_may_read(start, admin, file_of):
    run, mine = start({"a": {"tool": "echo"}}), file_of("admin")
    assert refused_at(admin.ask_rerun(run, "a", input={"file": file_of("operator")})) == ["input.file"]
    assert admin.ask_rerun(run, "a", output={"file": mine}, dry_run=True).status_code == 200
    assert held(run) == []
    after = admin.ask_rerun(run, "a", output={"file": lie(mine)}).json()
    assert (after["steps"]["a"]["output"], held(run)) == ({"file": mine}, ["a.txt"])


def test_what_a_flow_or_a_service_forges_stays_closed_whoever_passes_it_on(start, admin, foreign, readers):
    built = {"attachment": "{{ input.id }}"}
    nodes = {"ask": asks() | {"input": {"constant": foreign, "built": built, "default": "{{ input.file }}"}}}
    schema = {"properties": {"file": {"default": foreign}}}
    run = start(nodes, {"id": foreign["attachment"]}, input_schema=schema)
    [task] = admin.tasks(run)
    assert task["input"]["built"] == {"attachment": foreign["attachment"]}
    admin.decide(task, "edit", output=task["output"] | {"checked": True})
    assert admin.ask_rerun(run, "ask", output=task["output"]).status_code == 200
    assert (held(run), readers(foreign)) == ([], RUN_READERS)


def test_a_flow_or_a_tool_cannot_misname_a_file(start, admin, file_of):
    file = file_of("admin")
    misnamed = {"input": {"file": lie(file) | {"attachment": "{{ input.file.attachment }}"}}}
    nodes = {
        "say": {"tool": "echo"} | misnamed,
        "send": {"tool": "echo", "review": {"before": True}} | misnamed,
    }
    run = start(nodes, {"file": file})
    assert run["steps"]["say"]["output"] == admin.tasks(run)[0]["input"] == {"file": file}


def test_the_cache_serves_only_runs_that_hold_the_files(start, file_of):
    file, cached = file_of("admin"), {"cache": {"ttl": 60}}
    nodes = {"read": READ["read"] | cached, "copy": READ["read"] | cached | {"tool": "copy_file"}}
    start(nodes, {"file": file})
    again = start(nodes, {"file": file})
    assert [step["source"] for step in again["steps"].values()] == ["cache", "tool"]
    assert len(held(again)) == 2
    forged = start({"read": nodes["read"] | {"input": {"file": file}}})
    assert "holds no attachment" in forged["error"]["message"]


def test_the_cache_keeps_nothing_from_a_file_that_the_input_does_not_refer_to(start, file_of):
    file = file_of("admin")
    nodes = {"read": {"tool": "read_text", "input": {"file": "{{ input.id }}"}, "cache": {"ttl": 60}}}
    assert start(nodes, {"id": file["attachment"], "file": file})["status"] == "succeeded"
    assert "holds no attachment" in start(nodes, {"id": file["attachment"]})["error"]["message"]


@pytest.mark.parametrize(("adds_file", "forges", "reused"), [(0, 0, True), (1, 0, False), (0, 1, False)])
def test_a_decision_is_reused_only_by_a_run_that_holds_its_files(
    start, admin, file_of, adds_file, forges, reused
):
    file = file_of("admin")
    nodes = {"ask": asks(reuse=True) | {"input": {"file": file}}}
    [task] = admin.tasks(start(nodes, {"file": file}))
    admin.decide(task, "edit", output={"file": file_of("admin") if adds_file else file, "total": 5})
    assert bool(admin.tasks(start(nodes, {} if forges else {"file": file}))) is not reused


def test_a_run_without_attachments_never_asks_about_them(start, admin, work):
    with CaptureQueriesContext(connection) as queries:
        run = start({"ask": asks() | {"cache": {"ttl": 60}}, "wait": WAIT["wait"]}, {"attachment": "a.txt"})
        admin.decide(admin.tasks(run)[0], "edit", output={"n": 1})
        admin.post("/events", {"name": "scan", "key": "a"})
        work()
        assert admin.ask_rerun(run, "ask", output={"n": 2}).status_code == 200
    assert not [
        each["sql"] for each in queries if 'attachment"."' in each["sql"] or "attachment_id" in each["sql"]
    ]

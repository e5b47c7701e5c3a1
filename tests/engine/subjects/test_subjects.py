import io
import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from engine.actors import SYSTEM
from engine.models import CachedOutput, Run, Schedule, Upload
from engine.models.subjects import RunSubject
from engine.transitions.pruning import prune_runs
from engine.triggers.schedules import fire_due
from engine.uploads import jobs, receiving, starting
from tests.support.accounts import create_token
from toolsnode_site.web.api.starts import StartRequest, Starts

ECHO = {"say": {"tool": "echo"}}
WHO = "{{ input.who }}"


def found(api, subject):
    return [run["id"] for run in api.get("/runs", {"subject": subject}).json()["items"]]


def test_every_way_of_starting_stores_the_subject_before_a_worker_sees_the_run(site, users):
    site.publish(ECHO, subject=WHO)
    body = json.dumps({"input": {"who": "42"}}).encode()
    assert Starts().start([StartRequest("flow", create_token(users["operator"]), body)]) == [None]
    run = site.api.start("flow", {"who": 42})
    assert run["subject"] == "42"
    assert site.api.post(f"/runs/{run['id']}/cancel").json()["subject"] == "42"
    site.api.start("flow", {"who": "42"}, idempotency_key="once")
    site.api.post("/flows/flow/runs/bulk", json={"inputs": [{"who": 42.0}, {"who": 43}]})
    upload = receiving.receive("flow", io.BytesIO(b"who\n42\n44\n"), "rows.csv", user=SYSTEM)
    jobs.advance_due()
    starting.confirm(upload.id, Upload.objects.get().revision, user=SYSTEM)
    jobs.advance_due()
    flow = Run.objects.first().flow
    Schedule.objects.create(name="s", user=users["admin"], flow=flow, cron="* * * * *", input={"who": 42})
    Schedule.objects.update(next_at=timezone.now() - timedelta(seconds=1))
    fire_due()
    assert [len(found(site.api, each)) for each in (42, 43, 44, 4, "\0")] == [5, 1, 1, 0, 0]


@pytest.mark.parametrize(("expression", "subject"), [("'id-' ~ find.id", None), ("find.id or input.id", "7")])
def test_a_node_without_a_result_gives_unrelated_runs_no_common_subject(site, expression, subject):
    run = site.run({"find": {"tool": "echo", "when": False}}, {"id": 7}, subject=f"{{{{ {expression} }}}}")
    assert (run["status"], run["subject"]) == ("succeeded", subject)


def test_a_subject_from_a_node_comes_when_it_settles_and_a_rerun_keeps_the_earlier_one(site):
    nodes = {"find": {"tool": "echo", "review": {"when": "{{ true }}"}}, "ask": {"tool": "human"}}
    run = site.run(nodes, {"id": "proposed"}, subject="{{ find.id }}")
    assert run["subject"] is None
    run = site.decide(run, "find", "edit", output={"id": "first"})
    assert (run["status"], run["subject"]) == ("waiting", "first")
    assert site.rerun(run, "find", output={"id": "second"})["subject"] == "second"
    assert [found(site.api, each) for each in ("proposed", "first", "second")] == [[], *[[run["id"]]] * 2]
    assert site.rerun(run, "find", output={"id": "first"})["subject"] == "first"


def test_a_move_to_a_version_with_another_subject_keeps_the_earlier_one(site):
    run = site.run(ECHO, {"who": "ann", "id": 7}, subject=WHO)
    site.publish(ECHO, subject="{{ input.id }}")
    assert site.rerun(run, "say", version="latest")["subject"] == "7"
    assert found(site.api, "ann") == found(site.api, 7) == [run["id"]]


def test_a_run_that_ends_early_gets_what_its_expression_can_tell(site):
    run = site.api.start(site.publish(ECHO, subject="{{ say.id if say else input.who }}"), {"who": "ann"})
    assert run["subject"] is None
    assert site.api.post(f"/runs/{run['id']}/cancel").json()["subject"] == "ann"


@pytest.mark.parametrize("subject", [WHO, "{{ say.who }}"])
def test_a_subject_that_cannot_be_evaluated_does_not_fail_the_run(site, subject):
    for input in ({}, *({"who": each} for each in (None, "", True, [1], {"a": 1}, "x" * 256))):
        run = site.run(ECHO, input, subject=subject)
        assert (run["status"], run["subject"]) == ("succeeded", None)
    run = site.run(ECHO, {"who": "nul \0 漢 %"}, subject=subject)
    assert found(site.api, "nul \0 漢 %") == [run["id"]]


def test_a_flow_without_a_subject_never_touches_the_table(site):
    with CaptureQueriesContext(connection) as queries:
        assert site.run(ECHO)["subject"] is None
        assert site.api.get("/runs").json()["items"][0]["subject"] is None
    assert not [each for each in queries if "runsubject" in each["sql"]]


def test_the_page_searches_by_subject_id_and_key(site, sign_in):
    site.publish(ECHO, subject=WHO)
    ann = site.api.start("flow", {"who": "<ann>"}, idempotency_key="order-1")["id"]
    bulk = {"inputs": [{"who": "bo"}, {"who": "cy"}], "idempotency_key": "batch"}
    bo, cy = site.api.post("/flows/flow/runs/bulk", json=bulk).json()["ids"]
    page = sign_in("viewer")
    wanted = {"<ann>": [ann], " order-1 ": [ann], bo: [bo], "batch": [bo, cy], "ann": [], "\0": []}
    for text, runs in wanted.items():
        shown = page.get("/runs/", {"q": text}).text
        assert [each for each in (ann, bo, cy) if f"run-{each}" in shown] == runs, text
    assert "&lt;ann&gt;</a>" in page.get(f"/runs/{ann}/").text


def test_a_reviewer_finds_and_sees_a_subject_only_where_they_see_the_whole_run(site, api_as, sign_in):
    ask = {"tool": "human", "input": {"text": "hello"}}
    whole = site.run({"ask": ask}, {"who": "ann"}, subject=WHO)
    site.publish({"ask": ask, **ECHO}, name="partly", subject="{{ say.who }}")
    partly = site.settle(site.api.start("partly", {"who": "ann"}, idempotency_key="key"))
    reviewer = api_as("reviewer")
    assert [run["subject"] for run in reviewer.get("/runs").json()["items"]] == [None, "ann"]
    assert reviewer.run(partly)["subject"] is None
    page = reviewer.get("/runs", {"subject": "ann", "limit": 1}).json()
    assert ([run["id"] for run in page["items"]], page["next"]) == ([whole["id"]], None)
    assert found(api_as("outsider"), "ann") == []
    for text, is_shown in (("ann", False), ("key", False), (partly["id"], True)):
        assert (f"run-{partly['id']}" in sign_in("reviewer").get("/runs/", {"q": text}).text) is is_shown
    assert f"run-{partly['id']}" not in sign_in("outsider").get("/runs/", {"q": partly["id"]}).text


def test_a_pruned_runs_subject_stays_as_long_as_anything_else_of_it(site):
    site.run(ECHO, {"who": "nothing"}, subject=WHO)
    site.settle(site.api.start("flow", {"who": "key"}, idempotency_key="key"))
    site.run({"say": {"tool": "echo", "cache": {"ttl": 600}}}, {"who": "cache"}, subject=WHO)
    site.decide(site.run({"ask": {"tool": "human"}}, {"who": "task"}, subject=WHO), "ask", "reject")
    assert prune_runs(timezone.now() + timedelta(minutes=1)) == 4
    assert set(RunSubject.objects.values_list("subject", flat=True)) == {"key", "cache", "task"}
    CachedOutput.objects.all().delete()
    prune_runs(timezone.now())
    assert set(RunSubject.objects.values_list("subject", flat=True)) == {"key", "task"}


def test_earlier_runs_get_the_subject_of_the_current_version(site, capsys):
    runs = [site.run(ECHO, input)["id"] for input in ({"who": 7}, {})]
    site.publish(ECHO, subject="{{ say.who }}")
    call_command("subjects", "flow")
    assert json.loads(capsys.readouterr().out) == {"given_a_subject": 1, "still_without": 1}
    assert found(site.api, 7) == runs[:1]

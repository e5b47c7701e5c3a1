"""Once a published certificate is withdrawn, nothing passes its node unseen."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from engine.actors import SYSTEM
from engine.classifier import import_examples
from engine.flows.versions import current_version, export_flow, publish_flow
from engine.models import AuditEntry, Run
from engine.runner import start_embedded
from engine.transitions import start_run
from review.models import Task
from review.quality import certify, publish_certificate
from review.quality.drift import watch_certificates
from tests.review.quality.conftest import FLOW
from tests.support.waiting import until

SURE = {"label": "ok", "confidence": 0.95}
PAGES = ("/quality/", "/quality/triage/judge/")
HELD = "Withdrawn: all go to review"


@pytest.fixture
def draw(monkeypatch):
    """draw(False) has no step drawn for audit, so that only the threshold decides."""

    def draw(drawn):
        monkeypatch.setattr("engine.core.scheduling.pausing._is_drawn", lambda tree, slot: drawn)

    return draw


@pytest.fixture
def withdraw(audits, draw):
    """Certifies 0.9, and returns what has it withdrawn."""

    def prepare(flow="triage", node="judge", publish=True):
        def label(count, *answer):
            draw(True)
            for task in audits.start([{"label": "ok", "confidence": 0.9}] * count, flow):
                audits.decide(task, *answer)
            draw(False)

        label(17)
        certificate = certify(flow, node, 0.2, user=SYSTEM)
        if publish:
            publish_certificate(certificate, SYSTEM)
        label(9, "edit", {"label": "spam"})
        return watch_certificates

    return prepare


def causes(audits, flow="triage"):
    return [task.cause for task in audits.start([SURE], flow)]


def test_everything_goes_to_review_and_the_pages_say_so(audits, withdraw, sign_in):
    now = withdraw()
    assert causes(audits) == []
    now()
    [task] = audits.start([SURE])
    assert (task.cause, task.reason) == ("withdrawn", "check")
    for path in PAGES:
        assert HELD in sign_in("operator").get(path).text
    page = sign_in("operator").get(f"/inbox/{task.pk}/").text
    assert "Certificate withdrawn" in page and "needed to pass" not in page
    assert "withdrawn" not in sign_in("reviewer").get(f"/inbox/{task.pk}/").text


def test_a_later_check_changes_nothing_until_an_admin_publishes_it(audits, withdraw, draw, sign_in):
    withdraw()()
    draw(True)
    audits.label(70)
    draw(False)
    later = certify("triage", "judge", 0.2, user=SYSTEM)
    assert (later.stands, later.threshold) == (True, 0.9)
    for path in PAGES:
        page = sign_in("admin").get(path).text
        assert HELD in page and ">Certified<" not in page
    assert "Publish 0.9" in page
    assert causes(audits) == ["withdrawn"]

    publish_certificate(later, SYSTEM)
    publish_certificate(later, SYSTEM)
    assert causes(audits) == []
    assert AuditEntry.objects.filter(event="threshold.restored").count() == 1
    assert ">Certified<" in sign_in("operator").get("/quality/").text


def test_only_another_threshold_ends_it_and_a_rollback_brings_it_back(audits, withdraw):
    withdraw()()
    withdrawn = export_flow("triage", user=SYSTEM)
    publish_flow(withdrawn + "description: An unrelated change\n", user=SYSTEM)
    assert causes(audits) == ["withdrawn"]
    earlier, _ = start_run("triage", SURE, user=SYSTEM)
    publish_flow(withdrawn.replace("0.9", "0.94"), user=SYSTEM)
    assert causes(audits) == []
    assert Task.objects.get(run=earlier).cause == "withdrawn"
    publish_flow(withdrawn, user=SYSTEM)
    assert causes(audits) == ["withdrawn"]


def test_a_certificate_that_was_never_published_holds_nothing_back(audits, withdraw):
    audits.publish(FLOW.replace("0.99", "0.93"))
    withdraw(publish=False)()
    assert causes(audits) == []


def test_a_run_of_an_older_version_is_held_too(audits, withdraw):
    audits.publish(FLOW.replace("0.99", "0.5"))
    older = current_version("triage")
    now = withdraw()
    run, _ = start_run("triage", SURE, user=SYSTEM)
    Run.objects.filter(id=run.id).update(version=older)
    now()
    audits.work()
    assert Task.objects.get(run=run).cause == "withdrawn"


def test_a_run_that_a_worker_holds_goes_to_review(audits, withdraw, probe):
    audits.publish(FLOW.replace("tool: echo", "tool: probe\n    config: {gate: go}"))
    probe.open("go")
    now, calls = withdraw(), probe.count()
    audits.publish(
        export_flow("triage", user=SYSTEM).replace(
            "nodes:", "nodes:\n  first: {tool: probe, config: {gate: late}}"
        )
    )
    audits.publish(export_flow("triage", user=SYSTEM) + "    needs: [first]\n")
    runner = start_embedded()
    try:
        run, _ = start_run("triage", SURE, user=SYSTEM)
        until(lambda: probe.count() > calls)
        now()
        probe.open("late")
        assert audits.api.wait(str(run.id))["status"] == "waiting"
    finally:
        runner.stop()
    assert Task.objects.get(run=run).cause == "withdrawn"


def test_the_node_is_held_wherever_its_flow_is_a_sub_flow(audits, withdraw):
    audits.publish({"name": "outer", "nodes": {"sub": {"flow": "triage"}}})
    withdraw()()
    assert causes(audits, "outer") == ["withdrawn"]


def test_a_threshold_set_by_hand_in_a_sub_flow(audits, withdraw):
    audits.publish(FLOW.replace("0.99", "0.9"))
    audits.publish({"name": "outer", "nodes": {"sub": {"flow": "triage"}}})
    withdraw("outer", "sub.judge", publish=False)()
    assert (causes(audits, "outer"), causes(audits)) == (["withdrawn"], [])
    audits.publish(FLOW.replace("0.99", "0.94"))
    assert causes(audits, "outer") == []


def test_other_flows_make_no_more_queries(audits, withdraw):
    def queries():
        start_run("other", SURE, user=SYSTEM)
        with CaptureQueriesContext(connection) as made:
            audits.work()
        return [each["sql"] for each in made if 'FROM "engine_withdrawnthreshold"' in each["sql"]]

    audits.publish({"name": "other", "nodes": {"judge": {"tool": "echo", "review": {"below": 0.9}}}})
    assert queries() == []
    withdraw()()
    assert (len(queries()), queries()) == (1, [])
    assert causes(audits, "other") == []


def test_workers_in_other_processes_stop_passing_answers(deploy, mode):
    site = deploy(mode)
    api = site.api("admin")
    nodes = {"first": {"tool": "probe", "config": {"gate": "go"}}}
    nodes["judge"] = {"tool": "echo", "needs": ["first"], "input": SURE, "review": {"below": 0.9}}
    held = api.start(api.publish({"name": "triage", "nodes": nodes}))
    until(site.probe.count)
    site.cli(
        "shell",
        "-c",
        "from engine.models import Flow; from engine.transitions.withdrawing import withdraw_threshold; "
        "withdraw_threshold(Flow.objects.get(name='triage'), 'judge', 0.9)",
    )
    site.probe.open("go")
    for run in (held, api.start("triage")):
        assert api.wait(run)["status"] == "waiting"
        assert [task["reason"] for task in api.tasks(run)] == ["withdrawn"]


def test_an_import_does_not_change_the_model_under_a_published_threshold(audits, sign_in):
    examples = [(f"{word} {n}", label) for word, label in (("hello", "ok"), ("buy", "spam")) for n in "abc"]
    import_examples("post", examples)
    judge = {"tool": "classify", "config": {"examples": "post"}, "review": {"audit": 1}}
    audits.publish({"name": "triage", "nodes": {"judge": judge}})
    for task in audits.start([{"text": f"hello {number}"} for number in range(20)]):
        audits.decide(task)
    publish_certificate(certify("triage", "judge", 0.2, user=SYSTEM), SYSTEM)
    import_examples("post", [*examples, ("hello you", "spam")])
    assert audits.start([{"text": "hello"}])[0].output["model"] == "post@1"
    assert ">Certified<" in sign_in("operator").get("/quality/").text

"""At a target of 20%, 17 right labels can certify, and the grid starts at 30."""

import pytest

from engine.actors import SYSTEM
from engine.classifier import import_examples
from engine.core.errors import Conflict
from engine.flows.versions import current_version, export_flow
from review.quality import Certificate, certify, publish_certificate
from review.quality.drift import watch_certificates
from tests.review.quality.conftest import FLOW

SURE = {"label": "ok", "confidence": 0.9}


def test_too_few_labels_give_no_threshold_and_spend_nothing(audits):
    assert audits.certify(0.02).items() >= {"threshold": None, "labels": 0, "more_labels": 313}.items()
    audits.label(10)
    found = audits.certify()
    assert found.items() >= {"threshold": None, "coverage": 0, "more_labels": 20, "risk_left": 0.05}.items()
    assert not Certificate.objects.exists()


def test_the_threshold_and_what_each_check_spends(audits):
    audits.label(30)
    audits.label(15, 0.4, wrong=True)
    audits.label(5, None)
    first = audits.certify()
    assert first.items() >= {"threshold": 0.9, "coverage": 0.6, "labels": 50, "risk_left": 0.025}.items()
    audits.start([SURE] * 3)
    assert audits.certify() == first
    other = audits.certify(0.15)
    assert (other["threshold"], other["risk_spent"], other["risk_left"]) == (None, 0.005, 0.02)


def test_a_failed_check_says_whether_more_labels_would_help(audits):
    audits.label(27)
    audits.label(3, wrong=True)
    assert 30 < audits.certify()["more_labels"] < 150
    assert audits.certify(0.09)["more_labels"] is not None  # Too few for that, so it has not looked.
    audits.label(10, wrong=True)
    assert audits.certify()["more_labels"] is None


@pytest.mark.parametrize("fate", ["open", "bulk", "reject", "retry"])
def test_passing_over_the_hard_ones_certifies_nothing(audits, fate):
    for number, task in enumerate(audits.start([SURE] * 40)):
        if number % 3 != 1:
            audits.decide(task)
        elif fate != "open":
            audits.decide(task, "accept" if fate == "bulk" else fate, bulk=fate == "bulk")
    found = audits.certify()
    assert (found["threshold"], found["labels"], found["unlabelled"]) == (None, 27, 13)
    assert found["risk_spent"] == (0 if fate == "open" else 0.025)


def test_a_backlog_that_was_accepted_wholesale_is_left_out(audits):
    for task in audits.start([SURE] * 20):
        audits.decide(task, bulk=True)
    assert audits.certify()["labels"] == 0
    audits.label(20)
    assert audits.certify().items() >= {"threshold": 0.9, "labels": 20, "unlabelled": 0}.items()


def test_a_retried_step_counts_once_and_by_its_first_proposal(audits):
    from review.models import Task
    from review.quality.nodes import find_node
    from review.quality.sampling import take_sample

    [first] = audits.start([SURE])
    audits.decide(first, "retry")
    audits.work()
    audits.decide(Task.objects.get(status="open", drawn=True), "edit", {"label": "spam"})
    [only] = take_sample(first.flow_id, "judge", find_node("triage", "judge")).draws
    assert (only.task_id, only.agreed) == (first.pk, False)


def test_one_click_publishes_the_threshold_and_keeps_the_comments(audits, sign_in):
    audits.label(20, 0.83456)
    audits.label(12, 0.3, wrong=True)
    audits.label(10, 0.95)
    page = sign_in("operator").post("/quality/triage/judge/check/", {"percent": "20"}, follow=True).text
    assert "At 0.834, about 71% passes without review, and at most 20% of that is wrong" in page
    assert "42 labels on 3 different inputs" in page
    assert "Publish 0.834" not in page
    publish = f"/quality/triage/judge/publish/{Certificate.objects.get().pk}/"
    assert sign_in("operator").post(publish).status_code == 403
    assert "Publish 0.834" in sign_in("admin").get("/quality/triage/judge/").text
    assert "Publish 0.834" not in sign_in("admin").post(publish, follow=True).text
    assert export_flow("triage", user=SYSTEM).split() == FLOW.replace("0.99", "0.834").split()
    assert current_version("triage").number == 2
    assert ">Certified<" in sign_in("operator").get("/quality/").text
    assert audits.certify()["risk_left"] == 0.025


@pytest.mark.parametrize(
    "change", ["    input: {label: ok}\n", "      when: '{{ false }}'\n", "      agree_on: [label]\n", None]
)
def test_a_certificate_belongs_to_its_maker(audits, monkeypatch, change):
    from engine.tools.catalog import registry

    audits.label(17)
    certificate = certify("triage", "judge", 0.2, user=SYSTEM)
    assert certificate.stands
    if change:
        audits.publish(FLOW + change)
    else:
        monkeypatch.setattr(registry().tools["echo"], "version", "2")
    with pytest.raises(Conflict, match="has changed"):
        publish_certificate(certificate, SYSTEM)
    assert audits.certify()["labels"] == (17 if "agree_on" in (change or "") else 0)


def test_later_audits_withdraw_it_once_with_a_notice(audits, monkeypatch, sign_in):
    told = []
    monkeypatch.setattr("review.quality.drift.notify", lambda *notice: told.append(notice))
    monkeypatch.setattr("review.quality.drift._STILL_MOVING", 3)
    audits.label(17)
    certificate = certify("triage", "judge", 0.2, user=SYSTEM)
    audits.label(8, 0.5, wrong=True)
    audits.label(2)
    for seen in range(3, 6):
        audits.label(1, wrong=True)
        watch_certificates()
        certificate.refresh_from_db()
        assert (certificate.stands, certificate.watch["seen"]) == (True, seen)
    audits.label(6, wrong=True)
    watch_certificates()
    watch_certificates()
    assert [(queue, notice.event) for queue, notice in told] == [("default", "certificate.withdrawn")]
    assert "Withdrawn: later audits" in sign_in("operator").get("/quality/triage/judge/").text
    with pytest.raises(Conflict, match="withdrawn"):
        publish_certificate(certificate, SYSTEM)
    assert audits.certify()["labels"] < 6


def test_a_candidate_model_is_certified_on_the_same_audits_and_published_with_its_threshold(audits):
    def examples(first, second):
        return [(f"{word} {n}", label) for word, label in (("hello", first), ("buy", second)) for n in "abc"]

    import_examples("post", examples("spam", "ok"))
    judge = {"tool": "classify", "config": {"examples": "post", "model": 1}, "review": {"audit": 1}}
    audits.publish({"name": "triage", "nodes": {"judge": judge}})
    for task in audits.start([{"text": f"hello {number}"} for number in range(20)] + [{"text": "hello a"}]):
        audits.decide(task, "edit", {"label": "ok"})
    import_examples("post", examples("ok", "spam"))
    assert audits.certify().items() >= {"threshold": None, "model": 1, "labels": 21}.items()
    candidate = certify("triage", "judge", 0.2, user=SYSTEM, model=2)
    assert (candidate.coverage, candidate.labels) == (1, 20)
    published = publish_certificate(candidate, SYSTEM).definition["nodes"]["judge"]
    assert (published["config"]["model"], published["review"]["below"]) == (2, candidate.threshold)
    assert certify("triage", "judge", 0.2, user=SYSTEM) == candidate


def test_refusals(audits, api_as, sign_in):
    def status(role="operator", flow="triage", node="judge", **body):
        path = f"/flows/{flow}/nodes/{node}/certify"
        return api_as(role).post(path, json={"max_error": 0.02} | body).status_code

    assert [status(role) for role in ("operator", "viewer", "reviewer")] == [200, 403, 403]
    assert [status(flow="none"), status(node="none")] == [404, 404]
    assert {status(max_error=each) for each in (0, 1, -1, "x", None)} | {status(model=1)} == {422}
    assert status(max_error=1e-300) == 200
    for role in ("viewer", "reviewer"):
        assert {sign_in(role).get(path).status_code for path in ("/quality/", "/quality/triage/judge/")} == {
            403
        }
        assert sign_in(role).post("/quality/triage/judge/check/", {"percent": "2"}).status_code == 403
    page = sign_in("operator").post("/quality/triage/judge/check/", {"percent": "NaN"}, follow=True)
    assert "must be a percentage" in page.text

import json
import re

import pytest

from engine.actors import SYSTEM
from engine.core.definition.agreement import Fields, fields_of
from engine.core.scheduling.pausing import draw
from engine.transitions import rerun_step
from review.models import Task
from review.quality.labels import agrees, labels
from review.quality.nodes import find_node
from review.tasks.apply_decision import settle_due
from review.web.inbox import read_inbox
from tests.review.quality.conftest import FLOW

SURE = {"label": "ok", "confidence": 1.0}
# What would tell a reviewer why a step came. An underscore ends a word here, so that `is_audit` counts.
# A number must be whole, because pages also hold times, and bars that are 12.87% wide.
LEAK = re.compile(
    r"low.confidence|(?<![a-z0-9])audit|(?-i:[a-z]Audit)|drawn at|needed to pass|not sure|is-low"
    r"|(?<![\d.])(?:0\.8765|87%)",
    re.I,
)


@pytest.mark.parametrize("text", ["is_audit", "isAudit", "data-audit", "Audited", "87%", "0.8765"])
def test_the_leak_pattern_finds_each_spelling(text):
    assert LEAK.search(f'<p class="{text}">')


@pytest.mark.parametrize("text", ["12.87%", "0.87%", "10.8765", "x9auditq"])
def test_the_leak_pattern_passes_widths_times_and_tokens(text):
    assert not LEAK.search(f'<rect width="{text}">')


def flow(review, name="triage", **node):
    return {"name": name, "nodes": {"judge": {"tool": "echo", "review": review, **node}}}


def test_exactly_the_drawn_steps_come_whatever_their_confidence(audits):
    audits.publish(flow({"below": 0.5, "audit": 0.3}))
    tasks = audits.start([SURE] * 100)
    runs = audits.api.get("/runs", params={"limit": 100}).json()["items"]
    assert {str(task.run_id) for task in tasks} == {
        r["id"] for r in runs if draw(r["id"], "judge", "audit") < 0.3
    }
    assert tasks
    assert all(task.drawn and task.passable and task.maker for task in tasks)


@pytest.mark.parametrize(
    ("node", "review", "cause"),
    [
        ({"tool": "probe", "config": {"pause": True}}, {}, "requested"),
        ({"tool": "probe", "config": {"fail": True}, "fallback": {"output": SURE}}, {}, "audit"),
        ({}, {"when": "{{ output.label == 'ok' }}"}, "audit"),
        ({}, {"when": "{{ output.label.absent > 1 }}", "on_error": False}, "audit"),
    ],
)
def test_a_drawn_step_that_no_threshold_would_pass_is_marked_so(audits, node, review, cause):
    audits.publish(flow({"audit": 1, **review}, **node))
    [task] = audits.start([SURE])
    assert (task.reason, task.cause, task.drawn, task.passable) == ("check", cause, True, False)


def test_reviewers_cannot_tell_drawn_from_unsure_and_operators_can(audits, api_as, sign_in, users):
    audits.publish(flow({"below": 0.8765, "audit": 0.5}))
    tasks = audits.start([{"label": "ok", "confidence": 0.4}] * 30)
    pair = [next(task for task in tasks if task.drawn == drawn) for drawn in (True, False)]
    reviewer, operator = api_as("reviewer"), api_as("operator")

    assert {(each["reason"], each["drawn"]) for each in reviewer.tasks()} == {("check", None)}
    assert {(each["reason"], each["drawn"]) for each in operator.tasks()} == {
        ("audit", True),
        ("low_confidence", False),
    }
    assert [len(reviewer.tasks(reason=each)) for each in ("audit", "low_confidence", "check")] == [0, 0, 30]
    assert len(operator.tasks(reason="audit")) == sum(task.drawn for task in tasks)
    assert not read_inbox(users["reviewer"]).for_operator

    def pages(role, task):
        paths = [f"/inbox/{task.pk}/", f"/runs/{task.run_id}/?step=judge", "/inbox/history/", "/inbox/"]
        texts = [sign_in(role).get(path).content.decode() for path in paths]
        return [re.sub(r"<select.*?</select>", "", text, flags=re.S) for text in texts]

    assert "Random audit" in pages("operator", pair[0])[1]
    assert "87% needed to pass" in pages("operator", pair[0])[0]
    for task in pair:
        assert "Needs a check" in pages("reviewer", task)[1]
        for _ in ("open", "decided"):
            assert not LEAK.findall(
                "".join(pages("reviewer", task)) + json.dumps(reviewer.run(str(task.run_id)))
            )
            reviewer.post(f"/tasks/{task.pk}/decision", json={"action": "accept"})

    def exported(api):
        lines = b"".join(api.get("/decisions/export", params={"format": "jsonl"}).streaming_content)
        return [(row["reason"], row["drawn"]) for row in map(json.loads, lines.splitlines())]

    assert exported(reviewer) == [("check", None)] * 2
    assert exported(operator) == [("audit", True), ("low_confidence", False)]


def test_only_real_judgements_are_labels(audits, hold):
    from review.models import Queue

    *rest, held = audits.start([SURE] * 8)
    audits.decide(held)
    Queue(name="default").save()
    accepted, edited, bulk, rejected, retried, overruled, rerun = rest
    for task in (accepted, overruled, rerun):
        audits.decide(task)
    audits.decide(edited, "edit", {"label": "spam"})
    audits.decide(bulk, bulk=True)
    audits.decide(rejected, "reject")
    audits.decide(retried, "retry")
    audits.work()
    rerun_step(overruled.run_id, "judge", output={"label": "spam"}, user=SYSTEM)
    preview = rerun_step(rerun.run_id, "judge", dry_run=True, user=SYSTEM).preview
    rerun_step(rerun.run_id, "judge", confirm_effects=True, preview=preview, user=SYSTEM)
    audits.work()
    found = [(each.task_id, each.answer) for each in labels("triage", "judge", drawn=True)]
    assert found == [(accepted.pk, SURE), (edited.pk, {"label": "spam"})]
    assert not list(labels("triage", "judge", drawn=False))
    hold()
    settle_due()
    assert next(labels("triage", "judge", drawn=None, newest_first=True)).task_id == held.pk


def test_a_deadline_gives_no_label(audits):
    audits.publish(flow({"audit": 1, "deadline": 0.001, "on_deadline": "accept"}))
    audits.start([SURE])
    audits.work()
    assert Task.objects.get().decision.by_deadline
    assert not list(labels("triage", "judge", drawn=None))


def test_items_and_sub_flows_count_under_their_node(audits, sign_in):
    audits.publish({"name": "outer", "nodes": {"all": {"flow": "triage", "map": [1, 2], "input": SURE}}})
    for task in audits.start([{}], "outer"):
        audits.decide(task)
    assert len(list(labels("outer", "all.judge", drawn=True))) == 2
    assert audits.certify(flow="outer", node="all.judge")["labels"] == 2
    [rate] = sign_in("operator").get("/quality/outer/all.judge/").context["report"].review_rate
    assert [point.y for point in rate.points] == [1]


def test_which_fields_count_toward_agreement(audits):
    schema = {"properties": {"label": {}, "why": {"readOnly": True}}}
    audits.publish(flow({"audit": 1}, output_schema=schema))
    fields = fields_of(find_node("triage", "judge"))
    assert agrees({"label": 1}, {"label": 1.0, "confidence": 0.3, "why": "so"}, fields)
    assert not agrees({"label": [1]}, {"label": [True]}, fields)
    assert not agrees({"label": 1, "note": "a"}, {"label": 1}, fields)
    audits.publish(FLOW + "      agree_on: [label]\n")
    assert agrees({"label": 1, "note": "a"}, {"label": 1}, fields_of(find_node("triage", "judge")))
    assert not agrees({"label": 1}, {"label": 2}, Fields(only=("lable",)))

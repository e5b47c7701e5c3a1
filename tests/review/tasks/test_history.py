import csv
import io
import json

import pytest

from engine.models import Run
from review.tasks import history
from tests.review.browser_queue import BIG, MARKUP

AWKWARD = {
    "id": BIG,
    "no": False,
    "zero": 0,
    "empty": "",
    "none": None,
    "list": [],
    "object": {},
    "nul": "\0",
}


def export(api, format="jsonl", **query):
    reply = api.get("/decisions/export", {"format": format, **query})
    assert reply.streaming
    text = reply.getvalue().decode()
    if format == "csv":
        return list(csv.DictReader(io.StringIO(text, newline="")))
    return [json.loads(line) for line in text.split("\n")[:-1]]


def test_an_export_parses_back_exactly(pause, admin):
    given = {"text": 'a, "b"\r\nc'}
    task = pause(given, output={"label": "ok", "confidence": -5}, review={"prompt": "one,\ntwo"})
    admin.decide(task, "edit", output=AWKWARD, comment="=1+1", seconds=2.5)

    [row], [cells] = export(admin), export(admin, "csv")
    assert list(row) == list(cells) == list(history.COLUMNS)
    assert json.dumps(row["final"]) == json.dumps(json.loads(cells["final"])) == json.dumps(AWKWARD)
    assert row["input"] == json.loads(cells["input"]) == given
    assert row["proposal"] == json.loads(cells["proposal"]) == task["output"]
    assert (row["comment"], row["confidence"], row["by"], row["seconds"]) == ("=1+1", -5, "admin", 2.5)
    assert (cells["comment"], float(cells["confidence"]), cells["prompt"]) == ("'=1+1", -5, "one,\ntwo")


@pytest.mark.parametrize(
    ("review", "action", "final"),
    [
        ({}, "accept", "output"),
        ({"before": True}, "accept", "input"),
        ({}, "reject", None),
        ({}, "retry", None),
    ],
)
def test_the_final_answer_is_what_the_run_went_on_with(pause, admin, review, action, final):
    task = pause(review=review)
    admin.decide(task, action)
    assert export(admin)[0]["final"] == task.get(final)


def test_history_and_export_hold_only_what_one_may_read(pause, admin, api_as, sign_in, monkeypatch):
    monkeypatch.setattr(history, "_BATCH", 2)
    monkeypatch.setattr(history, "PAGE_SIZE", 2)
    tasks = [pause(review={"queue": queue}) for queue in ("default", "elsewhere", "default", "default")]
    for task, name in zip(tasks, ("reviewer", "outsider", "admin", "reviewer"), strict=True):
        api_as(name).decide(task)

    def numbers(ids):
        return [[task["id"] for task in tasks].index(each) for each in ids]

    def walk(name, **query):
        page = sign_in(name).get("/inbox/history/", query).context["page"]
        return numbers(each.task_id for each in page.items) + (
            walk(name, **query | {"cursor": page.next}) if page.next else []
        )

    for name, seen in {"viewer": [0, 1, 2, 3], "reviewer": [0, 2, 3], "outsider": [1]}.items():
        assert numbers(row["task"] for row in export(api_as(name))) == walk(name)[::-1] == seen
    assert walk("reviewer", who="me") == [3, 0]
    assert len(export(admin, flow=tasks[1]["flow"])) == 1
    assert export(api_as("reviewer"), flow=tasks[1]["flow"]) == walk("reviewer", flow=tasks[1]["flow"]) == []
    assert admin.get("/decisions/export", {"format": "xml"}).status_code == 422


def test_a_task_and_its_decision_outlive_their_run(pause, admin, work, sign_in):
    task = pause({"text": MARKUP})
    admin.decide(task, "edit", output={"label": MARKUP}, comment=MARKUP)
    work()
    Run.objects.all().delete()

    [kept] = admin.tasks(status="decided")
    assert (kept["run"], kept["upstream"], kept["decision"]["comment"]) == (task["run"], {}, MARKUP)
    assert export(admin)[0]["input"] == {"text": MARKUP}
    assert admin.post(f"/tasks/{task['id']}/undo").status_code == 409
    for path in (f"/inbox/{task['id']}/", "/inbox/history/"):
        text = sign_in("reviewer").get(path).text
        assert "&lt;img" in text and "<img src=x" not in text

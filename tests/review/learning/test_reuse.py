import json

import pytest

from review.quality.labels import labels
from tests.review.learning.team import flow


def test_a_decision_is_reused_marked_and_revoked(team, admin_page, api_as):
    team.api.publish(flow(reuse=True))
    first = team.teach("odd", "refund")
    run = team.ask("odd")
    step = run["steps"]["intent"]
    assert (run["status"], step["output"]["label"], step["reused_from"]) == (
        "succeeded",
        "refund",
        first["id"],
    )
    [task] = team.api.tasks(run, status="decided")
    assert (task["decision"]["reused_from"], task["decision"]["by"]) == (first["id"], None)
    assert [label.task_id for label in labels("triage", "intent", drawn=None)] == [first["id"]]
    export = b"".join(team.api.get("/decisions/export", {"format": "jsonl"}).streaming_content)
    assert [json.loads(line)["reused_from"] for line in export.splitlines()] == [None, first["id"]]
    for address in (f"/inbox/{task['id']}/", "/inbox/history/?who=team", f"/runs/{run['id']}/?step=intent"):
        assert "Reused" in admin_page.get(address).text
    assert team.ask("odd!")["status"] == "waiting"

    assert api_as("reviewer").post(f"/tasks/{task['id']}/revoke").status_code == 403
    assert f"/inbox/{task['id']}/revoke/" in admin_page.get(f"/inbox/{task['id']}/").text
    assert team.api.post(f"/tasks/{task['id']}/revoke").json() == {"runs": [run["id"]]}
    assert "Revoked" in admin_page.post(f"/inbox/{first['id']}/revoke/", follow=True).text
    assert not list(labels("triage", "intent", drawn=None))
    team.teach("odd", "delivery")
    assert team.ask("odd")["steps"]["intent"]["output"]["label"] == "delivery"


@pytest.mark.parametrize(
    "review", [{"reuse": False}, {"audit": 1}, {"before": True}, {"quorum": 2}, {"exclude_starter": True}]
)
def test_a_person_is_still_asked_where_the_policy_wants_one(team, review):
    team.api.publish(flow(reuse=True))
    team.teach("odd", "refund")
    team.api.publish(flow(**{"reuse": True} | review))
    assert len(team.api.tasks(team.ask("odd"))) == 1


def test_an_input_that_was_once_drawn_is_never_answered_by_reuse(team):
    team.api.publish(flow(reuse=True, audit=1))
    team.teach("odd", "refund")
    team.api.publish(flow(reuse=True))
    team.teach("odd", "refund")
    assert len(team.api.tasks(team.ask("odd"))) == 1


def test_an_answer_that_no_longer_fits_the_schema_is_not_reused(team):
    team.api.publish(flow(reuse=True))
    team.teach("odd", "other")
    stricter = flow(reuse=True)
    stricter["nodes"]["intent"]["output_schema"] = {"properties": {"label": {"enum": ["refund", "delivery"]}}}
    team.api.publish(stricter)
    assert len(team.api.tasks(team.ask("odd"))) == 1

"""A decision that is made with a remembered token must end as it would have on its route."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test import RequestFactory
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from engine.core.values import load
from engine.runner.intake import Intake
from engine.runtime import live
from review.models import Decision
from tests.support.accounts import create_token
from toolsnode_site.models import Token, User
from toolsnode_site.web.api.decisions import Decisions


@pytest.fixture
def decide(pause, users, work):
    """Decides as the operator, whose token it remembers. It gives None where the route must answer."""
    decisions, headers = Decisions(), {"Authorization": f"Bearer {create_token(users['operator'])}"}

    def decide(task, action="accept", **body):
        request = RequestFactory().post("/", {"action": action, **body}, "application/json", headers=headers)
        return decisions.decide(request, task["id"])

    assert decide(pause()).status_code == 200
    work()
    return decide


@pytest.fixture
def on_postgresql():
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no round trips to save")


def test_the_answer_is_the_task_as_stored_and_a_second_decision_is_left_to_the_route(decide, pause, api_as):
    task = pause()
    answer = load(decide(task, "edit", output={"label": "spam"}, comment="No").content.decode())
    assert answer == api_as("operator").get(f"/tasks/{task['id']}").json()
    assert (answer["decision"]["by"], answer["decision"]["output"]) == ("operator", {"label": "spam"})
    assert decide(task) is None


def test_bad_requests_are_left_to_the_route(decide, pause):
    task = pause()
    assert [decide(task, "shrug"), decide(task, misspelt=1), decide(task, "edit"), decide({"id": 0})] == [
        None
    ] * 4
    assert not Decision.objects.filter(task=task["id"]).exists()


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (Token, {"revoked_at": timezone.now()}),
        (Token, {"expires_at": timezone.now() - timedelta(hours=1)}),
        (User, {"is_active": False}),
        (User, {"role": "viewer"}),
        (User, {"username": "renamed"}),
    ],
)
def test_a_change_to_the_token_or_its_user_counts_at_once(decide, pause, users, model, change):
    task = pause()
    model.objects.filter(**{"user" if model is Token else "pk": users["operator"].pk}).update(**change)
    assert decide(task) is None
    assert not Decision.objects.filter(task=task["id"]).exists()


def test_three_statements_lie_between_a_decision_and_the_next_step(on_postgresql, decide, pause, monkeypatch):
    task, intake, announced = pause(), Intake(), []
    intake.lease(saturated=False)
    with CaptureQueriesContext(connection) as queries:
        assert decide(task).status_code == 200
        monkeypatch.setattr(live, "announce", announced.append)
        intake.wake(task["run"])
        record, steps = intake.lease_named(saturated=lambda: False)

    assert (record.id, sorted(row[0] for row in steps)) == (task["run"], ["first", "judge"])
    # The third is for the reply, and comes after the wake-up.
    assert [query["sql"].split()[0] for query in queries] == ["SELECT", "WITH", "SELECT", "UPDATE"]
    intake.lease(saturated=False)
    assert announced == [live.RUNS]

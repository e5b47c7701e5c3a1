import pytest

from review.tasks.apply_decision import settle_due

SECRET = {"label": "my-own-answer"}


@pytest.fixture
def people(api_as):
    return [api_as(name) for name in ("reviewer", "operator", "admin")]


def decide(api, task, action="accept", **body):
    return api.post(f"/tasks/{task['id']}/decision", {"action": action, **body})


def test_the_step_goes_on_when_enough_people_agree(pause, people, admin, work):
    task = pause(review={"quorum": 3})
    first, second, third = people
    assert first.decide(task)["status"] == "open"
    assert second.decide(task, "edit", output=dict(reversed(task["output"].items())))["status"] == "open"
    work()
    assert admin.run(task["run"])["status"] == "waiting"

    done = third.decide(task)
    work()
    assert [each["state"] for each in done["answers"]] == ["counted", "counted", "applied"]
    assert admin.run(task["run"])["steps"]["last"]["input"] == task["output"]


def test_nobody_is_offered_a_task_twice(pause, people, sign_in):
    task = pause(review={"quorum": 2})
    first, second, _ = people
    first.decide(first.post("/tasks/next").json())

    assert first.post("/tasks/next").status_code == 204
    assert first.post(f"/tasks/{task['id']}/claim").status_code == 409
    assert "You have answered" in decide(first, task).json()["detail"]
    assert 'id="answer"' not in sign_in("reviewer").get(f"/inbox/{task['id']}/").text
    assert "You answered" in sign_in("reviewer").get("/inbox/").text
    assert second.post("/tasks/next").json()["id"] == task["id"]


def everything_seen(name, task, api_as, sign_in):
    api, pages = api_as(name), sign_in(name)
    paths = ["/tasks", f"/tasks/{task['id']}", f"/runs/{task['run']}", "/decisions/export"]
    replies = [api.get(path) for path in paths]
    paths = ["", f"{task['id']}/", f"{task['id']}/json/", "history/", "history/?who=me", "history/export/"]
    replies += [pages.get(f"/inbox/{path}") for path in paths]
    replies.append(pages.get(f"/runs/{task['run']}/?step=judge"))
    assert {reply.status_code for reply in replies} == {200}
    return b"".join(reply.getvalue() for reply in replies).decode()


def test_answers_are_hidden_until_an_operator_must_rule(pause, api_as, sign_in, admin, work):
    task = pause(review={"quorum": 2})
    admin.decide(task, "edit", output=SECRET, comment="my-own-comment")

    def who_sees():
        names = ("admin", "operator", "viewer", "reviewer")
        return [name for name in names if "my-own" in everything_seen(name, task, api_as, sign_in)]

    assert who_sees() == ["admin"]
    assert api_as("reviewer").decide(task)["disputed"]
    assert who_sees() == ["admin", "operator"]
    api_as("operator").decide(task, "edit", output=SECRET)
    assert who_sees() == ["admin", "operator", "viewer", "reviewer"]
    work()
    assert admin.run(task["run"])["steps"]["last"]["input"] == SECRET


@pytest.mark.parametrize(("one", "other"), [(1, True), (1, "1"), (None, "")])
def test_a_disagreement_is_for_operators_only(pause, people, one, other):
    task = pause(review={"quorum": 3})
    reviewer, operator, admin = people
    admin.decide(task, "edit", output={"label": one})
    operator.decide(task, "edit", output={"label": other})

    assert reviewer.post("/tasks/next").status_code == 204
    assert "gone to an operator" in decide(reviewer, task).json()["detail"]
    assert (
        operator.post("/tasks/decisions", {"ids": [task["id"]], "action": "accept"}).json()["items"][0][
            "status"
        ]
        == 409
    )
    assert [each["id"] for each in operator.tasks(only="disputed")] == [task["id"]]
    assert operator.decide(operator.post("/tasks/next").json(), "reject")["decision"]["action"] == "reject"


def test_an_undone_answer_breaks_a_held_quorum(pause, hold, people):
    task = pause(review={"quorum": 2})
    first, second, third = people
    first.decide(task)
    assert second.decide(task)["status"] == "decided"
    assert first.post(f"/tasks/{task['id']}/undo").json()["status"] == "open"
    first.post(f"/tasks/{task['id']}/release")
    third.decide(task)
    hold()
    settle_due()

    assert [each["by"] for each in first.get(f"/tasks/{task['id']}").json()["answers"]] == [
        "operator",
        "admin",
    ]


def test_a_reopened_task_starts_over(pause, people, admin, work):
    task = pause(review={"quorum": 2})
    people[0].decide(task)
    admin.post(f"/runs/{task['run']}/cancel")
    admin.post(f"/runs/{task['run']}/rerun", {"node": "last"})
    work()

    assert people[0].decide(task)["status"] == "open"


def test_whoever_started_a_run_can_be_barred_from_deciding_it(pause, admin, api_as, sign_in):
    task = pause(review={"before": True, "exclude_starter": True})

    assert decide(admin, task).status_code == 403
    assert admin.post("/tasks/next").status_code == 204
    assert admin.post(f"/tasks/{task['id']}/assign", {"user": "admin"}).status_code == 422
    assert "You started this run" in sign_in("admin").get(f"/inbox/{task['id']}/").text
    assert api_as("operator").decide(task)["status"] == "decided"

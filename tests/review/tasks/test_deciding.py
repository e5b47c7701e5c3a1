import pytest

from tests.review.flows import LABELS
from tests.support.waiting import until

APPROVAL = {"below": None, "before": True, "editable": ["amount"]}
REFUND = {"to": "a@example.com", "amount": 5}


def post(api, task, action, **body):
    return api.post(f"/tasks/{task['id']}/decision", json={"action": action, **body})


def test_a_prompt_about_the_output_is_left_out_where_there_is_none(pause):
    for prompt, asked in (("Is {{ output.label }} right?", ""), ("What is {{ input.text }}?", "What is hi?")):
        assert pause(config={"fail": True}, review={"prompt": prompt})["prompt"] == asked


def test_a_task_says_what_paused_and_what_came_before(pause, admin):
    task = pause(review={"prompt": "Is {{ output.label }} right?"})

    assert task == admin.get(f"/tasks/{task['id']}").json()
    assert (task["node"], task["queue"], task["status"]) == ("judge", "default", "open")
    assert (task["reason"], task["prompt"], task["confidence"]) == ("low_confidence", "Is ok right?", 0.4)
    assert task["output"] == {"text": "hi", "label": "ok", "confidence": 0.4}
    assert task["upstream"] == {"first": {"text": "hi"}}


def test_accept_lets_the_proposal_stand(pause, admin, api_as, work):
    task = pause()
    decided = api_as("reviewer").decide(task, comment="Fine\0")
    work()

    step = admin.run(task["run"])["steps"]["judge"]
    assert (step["output"], step["source"]) == (task["output"], "human")
    assert (decided["status"], decided["decision"]["by"]) == ("decided", "reviewer")
    assert admin.tasks(status="decided")[0]["decision"]["comment"] == "Fine\0"


def test_an_edit_reaches_the_next_step_exactly(pause, admin, work, probe):
    answer = {"z": False, "y": 0, "x": "", "w": None, "v": [], "u": {}, "2": 1.0, "\0": 3544790567247868102}
    task = pause()
    admin.decide(task, "edit", output=answer)
    work()

    assert repr(admin.run(task["run"])["steps"]["last"]["input"]) == repr(answer)
    assert [probe.count(step) for step in ("first", "judge", "last")] == [1, 1, 1]


def test_retry_calls_the_tool_again_and_asks_anew(pause, admin, work, probe):
    task = pause()
    admin.decide(task, "retry", input={"text": "again"})
    work()

    [again] = admin.tasks()
    assert (again["input"], probe.count("first")) == ({"text": "again"}, 1)
    assert post(admin, task, "accept").status_code == 409


def test_reject_fails_the_run(pause, admin, work, probe):
    task = pause()
    admin.decide(task, "reject")
    work()

    run = admin.run(task["run"])
    assert (run["status"], run["steps"]["judge"]["error"]["kind"]) == ("failed", "rejected")
    assert probe.count("last") == 0


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"action": "edit", "output": {"label": "other"}}, "output.label"),
        ({"action": "edit", "output": {"label": "ok", "n": float("nan")}}, "output.n"),
        ({"action": "edit"}, "output"),
        ({"action": "accept", "output": {"label": "spam"}}, "output"),
        ({"action": "accept", "comment": "x" * 10_001}, "comment"),
        ({"action": "accept", "comment": "\ud800"}, "comment"),
        ({"action": "approve"}, "action"),
    ],
)
def test_a_bad_decision_names_its_fault_and_leaves_the_task_open(pause, admin, body, path):
    task = pause(output_schema=LABELS)
    reply = admin.post(f"/tasks/{task['id']}/decision", json=body)

    assert (reply.status_code, reply.json()["detail"][0]["path"]) == (422, path)
    assert admin.tasks() == [task]


def test_an_error_has_no_proposal_to_accept(pause, admin):
    task = pause(config={"fail": True})

    assert (task["reason"], task["output"], task["error"]["message"]) == ("error", None, "judge failed")
    assert post(admin, task, "accept").status_code == 422


def test_an_approval_calls_the_tool_with_the_edited_input(pause, api_as, work, probe):
    task, reviewer = pause(REFUND, review=APPROVAL), api_as("reviewer")
    assert (task["reason"], probe.count("judge")) == ("approval", 0)
    assert post(reviewer, task, "retry").status_code == 422

    reviewer.decide(task, "edit", input={**REFUND, "amount": 3})
    work()
    assert [call["input"] for call in probe.calls("judge")] == [{**REFUND, "amount": 3}]


@pytest.mark.parametrize("edited", [{**REFUND, "to": "b@example.com"}, {"amount": 5}, {**REFUND, "cc": None}])
def test_only_an_operator_changes_fields_that_are_not_editable(pause, api_as, edited):
    task = pause(REFUND, review=APPROVAL)
    refused = post(api_as("reviewer"), task, "edit", input=edited)

    assert refused.status_code == 403
    assert "review.editable lists amount" in refused.json()["detail"]
    assert post(api_as("operator"), task, "edit", input=edited).status_code == 200


def test_a_reviewer_cannot_retry_with_another_input_unless_it_is_editable(pause, api_as):
    task = pause()
    assert post(api_as("reviewer"), task, "retry", input={"text": "other"}).status_code == 403
    assert post(api_as("reviewer"), task, "retry", input=task["input"]).status_code == 200


def test_a_rerun_closes_the_old_task_and_opens_a_new_one(pause, admin, work):
    old = pause()
    admin.post(f"/runs/{old['run']}/rerun", json={"node": "first", "output": {"text": "new"}})
    work()

    refused = post(admin, old, "accept")
    assert (refused.status_code, "run again" in refused.json()["detail"]) == (409, True)
    assert [task["output"]["text"] for task in admin.tasks()] == ["new"]


def test_a_cancel_closes_the_task_and_a_rerun_brings_it_back(pause, admin, work):
    task = pause()
    admin.post(f"/runs/{task['run']}/cancel")
    assert (admin.tasks(), post(admin, task, "accept").status_code) == ([], 409)

    admin.post(f"/runs/{task['run']}/rerun", json={"node": "last"})
    work()
    [again] = admin.tasks()
    assert again["output"] == task["output"]
    assert admin.decide(again)["status"] == "decided"


def test_a_deadline_default_is_credited_to_the_deadline(pause, admin, work, probe):
    task = pause(review={"deadline": 1, "on_deadline": "accept"})
    [decided] = until(lambda: (work(), admin.tasks(status="decided"))[1])

    assert [decided["decision"][key] for key in ("action", "by", "by_deadline")] == ["accept", None, True]
    assert post(admin, task, "reject").status_code == 409
    assert probe.count("last") == 1


def test_a_deadline_moves_a_task_to_another_queue_and_frees_it(pause, api_as, work):
    task = pause(review={"deadline": 1, "on_deadline": {"escalate": "elsewhere"}})
    reviewer, outsider = api_as("reviewer"), api_as("outsider")
    reviewer.post("/tasks/next")
    until(lambda: (work(), outsider.tasks())[1])

    assert post(reviewer, task, "accept").status_code == 404
    assert outsider.decide(task)["queue"] == "elsewhere"

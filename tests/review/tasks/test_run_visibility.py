"""What a reviewer reads of a run that also has steps which are not theirs."""

import json

import pytest
from asgiref.sync import async_to_sync

from tests.support.sockets import cookies_of, open_socket

INPUT = {"text": "shared text", "salary": "SECRET salary", "note": "read by no step"}
GATE = {"tool": "probe", "config": {"pause": True}}
PAY = {"input": {"pay": "{{ lookup.pay }}"}, "review": {"queue": "elsewhere", "prompt": "SECRET prompt"}}
NODES = {
    "first": {"tool": "probe", "input": {"text": "{{ input.text }}"}},
    "mine": {**GATE, "needs": ["first"], "review": {"lead": ["lookup.pay"]}},
    "lookup": {"tool": "probe", "input": {"pay": "{{ input['salary'] }}", "text": "{{ input.text }}"}},
    "theirs": {**GATE, **PAY},
    "last": {"tool": "probe", "needs": ["mine", "theirs"]},
}


@pytest.fixture
def start(admin, work):
    def start(nodes, input=INPUT, name="shared"):
        run = admin.start(admin.publish({"name": name, "nodes": nodes}), input)
        work()
        return run["id"], {task["node"]: task for task in admin.tasks(run)}

    return start


@pytest.fixture
def everything(api_as, sign_in):
    """All that a user is sent about a run, by address."""

    def everything(name, run):
        api, pages = api_as(name), sign_in(name)
        steps = ["", *(f"?step={step}" for step in api.run(run)["steps"])]
        tasks = [task["id"] for status in ("open", "decided") for task in api.tasks(run, status=status)]
        routes = ["/runs", f"/runs/{run}", f"/runs/{run}?wait=1", "/tasks", "/decisions/export"]
        routes += [f"/runs/{run}/steps"]
        routes += [
            f"/runs/{run}/steps/{step}{part}" for step in api.run(run)["steps"] for part in ("", "/history")
        ]
        paths = ["/runs/", f"/runs/{run}/download/", "/inbox/", *(f"/runs/{run}/{step}" for step in steps)]
        paths += [f"/inbox/{task}/{page}" for task in tasks for page in ("", "json/")]
        replies = {f"api {route}": api.get(route) for route in routes} | {p: pages.get(p) for p in paths}
        assert {reply.status_code for reply in replies.values()} == {200}
        sent = {address: reply.getvalue().decode() for address, reply in replies.items()}

        async def listen():
            for path in ["/ws/runs/", *(f"/ws/runs/{run}/{step}" for step in steps)]:
                async with open_socket(path, cookies_of(pages)) as socket:
                    sent[path] = await socket.receive_from(20)

        async_to_sync(listen)()
        return sent

    return everything


def leaks(sent):
    return [address for address, text in sent.items() if "SECRET" in text]


@pytest.mark.parametrize("action", ["edit", "reject"])
def test_another_queues_step_shows_only_its_name_and_status(start, everything, admin, api_as, work, action):
    run, tasks = start(NODES)
    assert leaks(everything("reviewer", run)) == []

    edit = {"output": {"pay": "SECRET edit"}} if action == "edit" else {}
    api_as("reviewer").decide(tasks["mine"], "edit", output={"seen": True}, comment="my comment")
    api_as("outsider").decide(tasks["theirs"], action, comment="SECRET comment", **edit)
    work()
    if edit:
        assert (
            admin.ask_rerun(run, "last", output={"pay": "SECRET rerun"}, confirm_effects=True).status_code
            == 200
        )
        work()

    sent = everything("reviewer", run)
    assert leaks(sent) == []
    assert "my comment" in sent[f"/runs/{run}/?step=mine"]
    assert "outsider" not in sent[f"/runs/{run}/?step=theirs"]
    assert "only its name and status" in sent[f"/runs/{run}/?step=theirs"]
    shown, whole = json.loads(sent[f"api /runs/{run}"]), api_as("viewer").run(run)
    assert "SECRET" in json.dumps(whole["output"] or whole["error"]) + json.dumps(whole["steps"]["theirs"])
    assert shown["input"] == {"text": "shared text", "note": "read by no step"}
    assert (shown["status"], shown["withheld"], whole["withheld"]) == (whole["status"], True, False)
    assert json.loads(sent["api /runs"])["items"] == [
        {k: v for k, v in shown.items() if k not in ("steps", "steps_next")}
    ]
    for name, step in shown["steps"].items():
        if name in ("first", "mine"):
            assert step == whole["steps"][name]
        else:
            told = {key: value for key, value in step.items() if value}
            assert told == {"status": whole["steps"][name]["status"], "withheld": True}


def readable(run):
    return [name for name, step in run["steps"].items() if not step["withheld"]]


def test_within_a_sub_flow_and_a_map_the_rule_is_the_same(start, admin, api_as, everything):
    admin.publish({"name": "inner", "nodes": NODES})
    unsure = {"map": [0.1, 0.9], "input": {"confidence": "{{ item }}"}, "review": {"below": 0.5}}
    nodes = {"before": {"tool": "probe", "input": {"n": 1}}, "each": {"tool": "probe", **unsure}}
    run, _ = start(nodes | {"sub": {"flow": "inner", "input": "{{ input }}", "needs": ["before"]}})

    assert readable(api_as("reviewer").run(run)) == ["before", "each[0]", "sub.first", "sub.mine"]
    assert readable(api_as("outsider").run(run)) == ["before", "sub.lookup", "sub.theirs"]
    assert leaks(everything("reviewer", run)) == []


def test_approving_a_sub_flow_does_not_open_the_steps_in_it(start, admin, api_as, work, everything):
    admin.publish({"name": "inner", "nodes": {"theirs": {**GATE, "review": {"queue": "elsewhere"}}}})
    run, tasks = start({"sub": {"flow": "inner", "review": {"before": True}}}, {"n": 1})
    api_as("reviewer").decide(tasks["sub"])
    work()
    api_as("outsider").decide(admin.tasks(run)[0], "edit", output={"pay": "SECRET"}, comment="SECRET")
    work()
    assert "SECRET" in str(admin.run(run)["steps"]["sub"]["output"])
    assert leaks(everything("reviewer", run)) == []
    shown = api_as("reviewer").run(run)
    assert (list(shown["steps"]), readable(shown)) == (["sub", "sub.theirs"], ["sub"])


def test_a_reviewer_of_the_last_step_reads_the_whole_run(start, admin, api_as, work):
    admin.publish({"name": "inner", "nodes": {"a": {"tool": "probe"}}})
    run, tasks = start({"sub": {"flow": "inner"}, "mine": {**GATE, "needs": ["sub"]}})
    api_as("reviewer").decide(tasks["mine"], "edit", output={"ok": True})
    work()
    assert api_as("reviewer").run(run) == api_as("viewer").run(run) | {"usage": None}
    assert api_as("reviewer").get("/runs").json()["items"][0]["output"] == {"mine": {"ok": True}}


def test_a_field_that_the_lead_names_is_shown_though_another_queue_reads_it(start, api_as):
    mine = {**GATE, "input": {"n": 1}, "review": {"lead": ["input.text"]}}
    run, _ = start({"mine": mine, "theirs": {**GATE, "review": {"queue": "elsewhere"}}})
    assert api_as("reviewer").run(run)["input"] == {"text": "shared text"}

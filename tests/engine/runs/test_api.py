from datetime import datetime
from uuid import uuid4

import pytest

ECHO = {"nodes": {"a": {"tool": "echo"}}}


@pytest.mark.parametrize(
    ("role", "publish", "read_flow", "read_run", "operate"),
    [
        (None, 401, 401, 401, 401),
        ("outsider", 403, 403, 404, 403),
        ("reviewer", 403, 403, 200, 403),
        ("viewer", 403, 200, 200, 403),
        ("operator", 403, 200, 200, None),
        ("admin", 200, 200, 200, None),
    ],
)
def test_each_role_on_each_route(site, api_as, role, publish, read_flow, read_run, operate):
    run, api = f"/runs/{site.run('a: {tool: human}')['id']}", api_as(role)
    assert api.put("/flows/other", json=ECHO).status_code == publish
    assert (api.get("/flows/flow").status_code, api.get(run).status_code) == (read_flow, read_run)
    assert len(api.get("/runs").json().get("items", [])) == (read_run == 200)
    for path, body, status in [
        ("/flows/flow/runs", {"input": {}}, 201),
        ("/flows/flow/runs/bulk", {"inputs": [{}]}, 201),
        (f"{run}/rerun", {"node": "a", "dry_run": True}, 200),
        (f"{run}/rerun", {"node": "a"}, 200),
        ("/runs/retry", {"ids": []}, 200),
        (f"{run}/cancel", None, 200),
    ]:
        assert api.post(path, json=body).status_code == (operate or status), path


def test_only_operators_and_admins_see_tracebacks(site, api_as):
    site.publish("x: {tool: probe, config: {fail: true}}", name="inner")
    run = site.rerun(site.run("sub: {flow: inner, review: {}}"), "sub")
    failed = site.run("sub: {flow: inner}")
    for role in ("admin", "operator", "viewer", "reviewer"):
        for path in (
            f"/runs/{run['id']}",
            *([f"/runs/{failed['id']}", "/runs"] if role != "reviewer" else []),
        ):
            assert ("Traceback" in api_as(role).get(path).text) == (role in ("admin", "operator")), path


def test_only_a_changed_definition_makes_a_version(site):
    changed = ECHO | {"description": "new"}
    answers = [site.api.put("/flows/f", json=each).json() for each in (ECHO, ECHO, changed, ECHO)]
    assert answers == [{"name": "f", "version": number, "warnings": []} for number in (1, 1, 2, 3)]
    assert site.api.put("/flows/f", json=ECHO | {"name": "g"}).status_code == 422


def test_a_run_has_the_documented_fields(site):
    run = site.run("a: {tool: echo}", {"x": 1})
    assert datetime.fromisoformat(run["created_at"]) <= datetime.fromisoformat(run["finished_at"])
    assert (run["flow"], run["version"], run["input"], run["error"]) == ("flow", 1, {"x": 1}, None)
    assert site.api.get("/runs").json()["items"] == [
        {key: run[key] for key in run if key not in ("steps", "steps_next")}
    ]


def test_a_repeated_key_gives_the_same_run_within_its_flow(site):
    for name in "fg":
        site.publish(ECHO["nodes"], name=name)
    first, again, other = (
        site.api.post(f"/flows/{name}/runs", json={"idempotency_key": "k"}) for name in "ffg"
    )
    assert [each.status_code for each in (first, again, other)] == [201, 200, 201]
    assert first.json()["id"] == again.json()["id"] != other.json()["id"]


def test_one_bad_input_refuses_a_bulk_start_by_its_place(site):
    site.publish(ECHO["nodes"], input_schema={"properties": {"n": {"type": "integer"}}})
    response = site.api.post("/flows/flow/runs/bulk", json={"inputs": [{"n": 1}, {"n": "x"}, 5]})
    assert [fault["path"] for fault in response.json()["detail"]] == ["inputs[1].n", "inputs[2]"]
    assert (response.status_code, site.api.get("/runs").json()["items"]) == (422, [])
    assert site.api.start("flow", {"n": "3"})["input"] == {"n": 3}


def test_pages_neither_repeat_nor_miss_a_run_while_others_start(site):
    site.run("a: {tool: human}", name="other")
    site.publish(ECHO["nodes"])
    ids = site.api.post("/flows/flow/runs/bulk", json={"inputs": [{}] * 6}).json()["ids"]
    seen, cursor = [], ""
    while cursor is not None:
        page = site.api.get("/runs", {"flow": "flow", "limit": 2, "cursor": cursor}).json()
        seen, cursor = seen + [run["id"] for run in page["items"]], page["next"]
        site.api.start("flow")
    assert seen == ids[::-1]
    assert [run["flow"] for run in site.api.get("/runs", {"status": "waiting"}).json()["items"]] == ["other"]
    for query in ({"limit": 1001}, {"limit": 0}, {"cursor": "x"}, {"status": "done"}):
        assert site.api.get("/runs", query).status_code == 422


def test_what_is_not_there_is_404_and_what_has_ended_is_409(site):
    ended, absent = site.run(ECHO["nodes"]), f"/runs/{uuid4()}"
    assert site.api.post(f"/runs/{ended['id']}/cancel").status_code == 409
    for response in (
        site.api.get(absent),
        site.api.get("/runs/1"),
        site.api.get("/flows/%00"),
        site.api.post(f"{absent}/cancel"),
        site.api.post(f"{absent}/rerun", json={"node": "a"}),
        site.api.post("/flows/flwo/runs", json={}),
    ):
        assert (response.status_code, list(response.json())) == (404, ["detail"])


def test_a_queued_run_can_be_cancelled_twice_and_then_rerun(site, probe):
    run = site.api.start(site.publish("{a: {tool: probe}, b: {tool: probe}}"))
    assert (run["status"], site.api.run(run, wait=0.05)["status"]) == ("queued", "queued")
    assert [site.api.post(f"/runs/{run['id']}/cancel").status_code for _ in range(2)] == [200, 200]
    assert (site.settle(run)["status"], probe.count()) == ("cancelled", 0)
    assert site.ask_rerun(run, "a", dry_run=True).json()["affected"] == ["a", "b"]
    assert site.rerun(run, "a")["output"] == {"a": {}, "b": {}}

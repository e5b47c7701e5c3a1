"""Moves on real workers, which may have the lease of a run, and its old plan."""

from tests.support.waiting import until


def republish(team, run, nodes):
    team.admin.publish(team.definition(nodes) | {"name": run["flow"]})


def move(team, run, **body):
    return team.operator.post(f"/runs/{run['id']}/rerun", json={"version": "latest", **body})


def test_a_payment_under_way_finishes_and_is_followed_by_the_new_steps(team):
    gate = team.definition("{}")["name"]
    pay = f"pay: {{tool: probe_once, config: {{gate: {gate}}}, input: {{sum: 5}}}}\n"
    run = team.start(pay + "old: {tool: probe, needs: [pay]}")
    until(lambda: team.inputs(run))
    republish(team, run, pay.replace("5", "6"))
    assert "is calling" in move(team, run).text
    republish(team, run, pay + "new: {tool: probe, needs: [pay]}")
    assert move(team, run).status_code == 200
    team.probe.open(gate)
    assert team.admin.wait(run)["output"] == {"new": {"sum": 5}}
    assert (len(team.inputs(run)), team.inputs(run, "old")) == (1, [])


def test_a_changed_call_is_given_up_and_an_unchanged_one_goes_on(team):
    gate = team.definition("{}")["name"]
    slow = "{0}: {{tool: probe, config: {{gate: {1}}}, input: {{n: {2}}}}}\n".format
    run = team.start(slow("a", gate, 1) + slow("b", gate, 1))
    until(lambda: team.inputs(run, "a") and team.inputs(run, "b"))
    republish(team, run, slow("a", gate, 1) + slow("b", gate, 2))
    assert move(team, run).status_code == 200
    team.probe.open(gate)
    assert team.admin.wait(run)["output"] == {"a": {"n": 1}, "b": {"n": 2}}
    assert team.inputs(run, "a") == [{"n": 1}]


def test_a_new_step_reads_the_attachment_of_the_run(team):
    file = team.operator.post("/attachments", files={"file": ("a.txt", b"Five")}).json()
    run = team.run("a: {tool: probe}", {"file": file})
    republish(team, run, "b: {tool: read_text}")
    assert move(team, run).status_code == 200
    assert team.admin.wait(run)["output"] == {"b": {"text": "Five"}}

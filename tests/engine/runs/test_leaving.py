"""What a worker does not understand or does not have, it leaves to another."""

import copy

import pytest

from engine import Middleware, ToolsNode, tool
from engine.credentials import credential

PAY = {"pay": {"tool": "probe_once", "review": {"before": True}}}


def rewrite(flow, change):
    """Stores a definition as a newer version might have. Returns a function that puts the old one back."""
    from engine.flows.versions import current_version

    def save(definition):
        version.definition = definition
        version.save()

    version = current_version(flow)
    old, new = version.definition, copy.deepcopy(version.definition)
    change(new)
    save(new)
    return lambda: save(old)


def forget_plans():
    from engine.flows.versions import _forget

    _forget()


def remove(monkeypatch, name):
    """Makes this process one that lacks the tool or layer. Returns a function that brings it back."""
    from engine.tools.catalog import registry

    known = registry().tools if name in registry().tools else registry().layers
    found = known[name]
    monkeypatch.delitem(known, name)
    forget_plans()
    return lambda: (known.update({name: found}), forget_plans())


def revision(run):
    from engine.models import Run

    return Run.objects.get(id=run["id"]).revision


def end_grace():
    from engine.models import Requirement

    Requirement.objects.update(unmet_at=0)


@pytest.mark.parametrize(
    "change",
    [
        lambda flow: flow["nodes"]["pay"].update(approvers=2, review={}),
        lambda flow: flow["nodes"]["pay"].update(review={"before": {"over": 1000}}),
        lambda flow: flow["nodes"]["pay"].update(when="{{ input | from_the_future }}", review={}),
        lambda flow: flow.update(defaults={"approve": True}),
        lambda flow: flow.update(needs_approval=True),
    ],
    ids=["key", "type", "expression", "default", "flow key"],
)
@pytest.mark.parametrize("nested", [False, True], ids=["flow", "sub-flow"])
def test_a_run_waits_for_a_worker_that_can_read_its_definition(site, probe, change, nested):
    flow = site.publish(PAY)
    outer = site.publish({"inner": {"flow": flow}}, "outer") if nested else flow
    upgrade = rewrite(flow, change)
    run = site.settle(site.api.start(outer))
    assert (run["status"], site.tasks(run), probe.count()) == ("queued", {}, 0)
    left_at = revision(run)
    site.settle(run)
    assert revision(run) == left_at, "The same worker does not take it again."

    upgrade()
    assert site.settle(run)["status"] == "waiting"
    assert site.decide(run, "inner.pay" if nested else "pay")["status"] == "succeeded"


def test_a_process_that_cannot_read_a_definition_only_shows_and_cancels_its_runs(site, probe, client, users):
    run = site.run(PAY)
    task = site.tasks(run)["pay"]
    rewrite("flow", lambda flow: flow["nodes"]["pay"]["review"].update(approvers=2))
    for refused in (
        site.api.post(f"/tasks/{task['id']}/decision", json={"action": "accept"}),
        site.ask_rerun(run, "pay", output={}),
    ):
        assert (refused.status_code, "Unknown key 'approvers'" in refused.text) == (409, True)
    client.force_login(users["operator"])
    assert client.get(f"/runs/{run['id']}/").status_code == 200
    assert site.api.post(f"/runs/{run['id']}/cancel").json()["status"] == "cancelled"
    assert probe.count() == 0


def test_no_run_starts_with_an_input_that_cannot_be_checked(site):
    flow = site.publish(PAY, input_schema={"type": "object"})
    rewrite(flow, lambda flow: flow.update(input_schema={"type": "money"}))
    refused = site.api.post(f"/flows/{flow}/runs", json={"input": {}})
    assert (refused.status_code, "input_schema" in refused.text) == (409, True)


class Stamp(Middleware):
    name = "stamp"

    async def __call__(self, node, input_data, context, next_fn):
        return await next_fn(node, input_data, context)


@pytest.mark.parametrize("lacking", ["probe_once", "stamp"])
def test_a_step_is_left_while_the_rest_of_its_run_goes_on(site, probe, install, monkeypatch, lacking):
    install(Stamp)
    flow = site.publish("""
        pay: {tool: probe_once, middleware: [stamp], fallback: {output: {paid: false}}}
        note: {tool: probe}
        ask: {tool: probe, config: {pause: true}}
        after: {tool: probe, needs: [ask]}
    """)
    bring_back = remove(monkeypatch, lacking)
    run = site.settle(site.api.start(flow))
    left_at = revision(run)
    assert (site.settle(run)["status"], revision(run)) == ("queued", left_at)
    steps = site.decide(run, "ask")["steps"]
    assert [steps[name]["status"] for name in ("pay", "note", "after")] == ["pending", *["succeeded"] * 2]

    bring_back()
    paid = site.settle(run)["steps"]["pay"]
    assert (paid["status"], paid["source"], paid["attempts"], probe.count("pay")) == (
        "succeeded",
        "tool",
        1,
        1,
    )


def test_left_runs_do_not_hold_up_the_others_of_their_flow(site, settings, monkeypatch):
    settings.TOOLSNODE_WORKER_RUNS = 5
    flow = site.publish("{pay: {tool: probe_once, when: '{{ input.pay }}'}}")
    remove(monkeypatch, "probe_once")
    site.api.post(f"/flows/{flow}/runs/bulk", json={"inputs": [{"pay": True}] * 30})
    assert site.settle(site.api.start(flow, {"pay": False}))["status"] == "succeeded"
    assert len(site.api.get("/runs", {"status": "queued"}).json()["items"]) == 30


def test_a_worker_with_only_one_of_a_steps_credentials_stays_away(site, install, monkeypatch):
    @install
    @tool(required_credentials=["bank", "ledger"])
    def transfer() -> dict:
        return {"lengths": [len(credential("bank")), len(credential("ledger"))]}

    run = site.run({"pay": {"tool": "transfer"}})
    left_at = revision(run)
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_BANK", "a-bank-token")
    assert (site.settle(run)["status"], revision(run)) == ("queued", left_at)
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_LEDGER", "a-ledger-token")
    assert site.settle(run)["status"] == "succeeded"


@pytest.mark.parametrize(
    "node",
    [
        {"tool": "http", "config": {"url": "http://127.0.0.1:9/", "credential": "absent"}},
        {"tool": "sql", "config": {"connection": "absent", "query": "SELECT 1"}},
        {"tool": "llm", "config": {"base_url": "http://127.0.0.1:9/", "credential": "absent"}},
    ],
    ids=lambda node: node["tool"],
)
def test_the_pages_say_what_no_live_worker_has(site, client, users, monkeypatch, node):
    from engine.flows.requirements import report_met

    run = site.run({"call": node | {"fallback": {"output": {}}}})
    client.force_login(users["operator"])

    def told():
        pages = (client.get(page).text for page in ("/", "/runs/", f"/runs/{run['id']}/"))
        return ["No live worker has" in page and "TOOLSNODE_CREDENTIAL_ABSENT" in page for page in pages]

    end_grace()
    report_met()
    assert (run["status"], told()) == ("queued", [True] * 3)
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_ABSENT", "sqlite:///absent.sqlite3")
    report_met()
    assert told() == [False] * 3


def test_a_model_of_embeddings_is_left_to_a_worker_with_the_extra(site, monkeypatch):
    from engine.classifier import import_examples, serving
    from engine.models import TrainedModel

    import_examples("moods", [(f"{word} {n}", word) for word in ("good", "bad") for n in range(10)])
    monkeypatch.setattr(serving, "is_installed", lambda: False)
    nodes = {"mood": {"tool": "classify", "config": {"examples": "moods"}}}
    assert site.run(nodes, {"text": "good"})["status"] == "succeeded"
    TrainedModel.objects.update(features="minilm")
    assert site.run(nodes, {"text": "good"})["status"] == "queued"


def test_a_process_that_lacks_a_tool_neither_reruns_its_step_nor_takes_a_value_for_it(
    site, install, monkeypatch
):
    class Refund(ToolsNode):
        name, effect, permission = "refund", "none", "billing.refund"
        output_schema = {"type": "object", "required": ["id"]}

        async def execute(self, input_data, context):
            return {"id": 1}

    install(Refund())
    run = site.run({"refund": {"tool": "refund", "review": {"when": True}}})
    remove(monkeypatch, "refund")
    task = site.tasks(run)["refund"]
    for refused in (
        site.api.post(f"/tasks/{task['id']}/decision", json={"action": "edit", "output": {}}),
        site.ask_rerun(run, "refund", output={}, confirm_effects=True),
        site.ask_rerun(run, "refund", confirm_effects=True),
    ):
        assert (refused.status_code, "Unknown tool 'refund'" in refused.text) == (409, True)
    assert site.decide(run, "refund")["status"] == "succeeded"

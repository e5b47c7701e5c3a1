import re
from collections import Counter

from tests.support.waiting import until


def start_demo(site):
    output = site.start_server("demo").output
    return re.search(r"Users: +(.*)", output)[1].split(", "), re.search(r"Password: (\S+)", output)[1]


def runs(api, **filters):
    found = api.get("/runs", params={"limit": 1000, **filters}).json()["items"]
    return [run for run in found if run["flow"] not in ("comment_audit", "receipts")]


def test_the_demo_fills_the_inbox_and_serve_can_finish_its_runs(deploy):
    site = deploy(seeded=False, start=False, env={"TOOLSNODE_TOOLS": None})
    names, password = start_demo(site)
    assert names == ["admin", "operator", "reviewer", "viewer"]
    site.cookies("reviewer", password)
    site.tokens["reviewer"] = site.cli("token", "create", "reviewer").stdout.strip()
    site.tokens["admin"] = site.cli("token", "create", "admin").stdout.strip()
    api = site.api("admin")
    until(lambda: len(runs(api)) >= 24)
    first = [api.wait(run) for run in runs(api)[-24:]]
    outcomes = Counter((run["flow"], run["status"]) for run in first)
    assert {status for _, status in outcomes} == {"succeeded", "waiting"}
    assert outcomes["moderation", "succeeded"] >= outcomes["moderation", "waiting"] > 0
    assert outcomes["briefing", "succeeded"] > 0
    assert any(step["source"] == "fallback" for run in first for step in run["steps"].values())
    assert site.server.stop() == 0

    site.start_server()
    reviewer = site.api("reviewer")
    approved, declined, *_ = [
        task for task in reviewer.tasks(queue="refunds") if task["reason"] == "approval"
    ]
    reviewer.decide(approved, "edit", input=approved["input"] | {"amount": 5})
    reviewer.decide(declined, "reject")
    until(lambda: [wait["kind"] for wait in api.run(approved["run"])["waiting_for"]] == ["event"])

    def draft(task):
        api.wait(task["run"])
        return reviewer.tasks(task["run"])[0]

    assert "not been able to refund" in draft(declined)["output"]["text"]
    assert "scripted stand-in" in draft(declined)["output"]["messages"][1]["content"]
    reviewer.decide(draft(declined), "retry", comment="Be kinder.")
    assert "very sorry" in draft(declined)["output"]["text"]
    reviewer.decide(draft(approved))
    assert re.search(
        r"refunded 5\.00 .* the bank has confirmed it", api.wait(approved["run"])["output"]["text"]
    )
    site.server.stop()

    again, new_password = start_demo(site)
    assert again == names
    site.cookies("admin", new_password)


def test_the_demo_leaves_real_users_and_flows_alone(deploy):
    site = deploy(start=False)
    mine = "name: moderation\nnodes: {mine: {tool: echo}}\n"
    site.cli("flow", "import", "-", stdin=mine)
    names, password = start_demo(site)
    assert names[0] == "admin-demo"
    site.cookies("admin")
    site.cookies("admin-demo", password)
    until(lambda: runs(site.api(), flow="refund_assistant"))
    assert runs(site.api(), flow="moderation") == []
    assert "mine" in site.cli("flow", "export", "moderation").stdout

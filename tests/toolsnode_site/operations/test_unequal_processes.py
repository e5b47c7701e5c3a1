"""Processes of one installation that differ in their tools, credentials or version."""

import json

import httpx

from tests.support.waiting import until

PAY = "{name: pay, nodes: {pay: {tool: probe_once, fallback: {output: {paid: false}}}}}"
NO_TOOLS = {"TOOLSNODE_TOOLS": ""}


def publish(site, source):
    (site.folder / "flow.yaml").write_text(source)
    site.cli("flow", "import", "flow.yaml", env={"TOOLSNODE_TOOLS": "tests.support.tools"})


def test_a_step_is_left_to_the_worker_that_has_its_tool(deploy, mode):
    site = deploy(mode, env=NO_TOOLS)
    publish(site, PAY)
    api = site.api("admin")
    first = api.start("pay")
    with httpx.Client(base_url=site.url, cookies=site.cookies("operator"), trust_env=False) as browser:
        until(lambda: "Unknown tool &#x27;probe_once&#x27;" in browser.get(f"/runs/{first['id']}/").text)
        site.env["TOOLSNODE_TOOLS"] = "tests.support.tools"
        site.spawn("worker") if mode == "cluster" else site.spawn("serve", "--port", 0)
        api.wait(first, "succeeded")
    ids = api.post("/flows/pay/runs/bulk", json={"inputs": [{}] * 30}).json()["ids"]
    ids += [api.start("pay")["id"] for _ in range(30)]
    assert {api.wait(each)["steps"]["pay"]["source"] for each in ids} == {"tool"}
    assert site.probe.count("pay") == 61


def test_run_wait_executes_its_own_runs_and_no_chores(deploy):
    site = deploy(start=False)
    publish(site, "{name: mine, nodes: {work: {tool: probe, config: {sleep: 0.3}}}}")
    site.cli("run", "mine", "--input", '{"whose": "theirs"}')
    schedule = (
        "from engine.models import *; from toolsnode_site.models import User; Schedule.objects.create("
        "name='due', flow=Flow.objects.get(), user=User.objects.get(username='admin'), cron='* * * * *', "
        "next_at='2020-01-01T00:00Z')"
    )
    site.cli("shell", "-c", schedule)
    site.cli("run", "mine", "--input", '{"whose": "mine"}', "--wait")
    (site.folder / "rows.csv").write_text("whose\nrow 1\nrow 2\n")
    site.cli("run", "mine", "--file", "rows.csv", "--wait")
    assert sorted(call["input"].get("whose", "") for call in site.probe.calls()) == ["mine", "row 1", "row 2"]
    assert (
        site.cli("shell", "-v0", "-c", "from engine.models import Run; print(Run.objects.count())").stdout
        == "4\n"
    )


def test_run_wait_says_what_it_lacks_and_keeps_the_run(deploy):
    site = deploy(start=False)
    publish(site, PAY)
    result = site.cli("run", "pay", "--input", "{}", "--wait", env=NO_TOOLS, check=False)
    run = json.loads(result.stdout)
    assert (result.returncode, run["status"]) == (1, "queued")
    assert "pay: Unknown tool 'probe_once'" in result.stderr
    site.start()
    assert site.api().wait(run)["steps"]["pay"]["source"] == "tool"


def test_no_process_starts_on_a_newer_database(deploy, mode):
    site = deploy(mode, workers=0)
    upgrade = (
        "from django.db.migrations.recorder import *; from django.db import connection; "
        "MigrationRecorder(connection).record_applied('engine', '9999_future')"
    )
    site.cli("shell", "-c", upgrade)
    assert site.api().get(f"{site.url}/readyz").json()["migrations"] is False
    for command in (["worker"] if mode == "cluster" else ["serve", "--port", 0], ["migrate"]):
        refused = site.cli(*command, check=False)
        assert (refused.returncode, "newer version of ToolsNode" in refused.stderr) == (1, True)

"""Tools that block, hang, exit or kill their process."""

import pytest

from tests.engine.runner.sites import SHORT_LEASE, TOOLS, called, gated, sql, start
from tests.support.waiting import until


def unruly(site, name, tool="unruly", timeout=300, **given):
    return start(site, name, {"work": {"tool": tool, "timeout": timeout}}, given)


def test_a_blocked_event_loop_costs_no_lease_and_holds_up_no_later_run(deploy, mode):
    site = deploy(mode, env=SHORT_LEASE)
    api = site.api()
    neighbour = start(site, "neighbour", {"pay": gated("probe_once")})
    called(site, neighbour, "pay")
    for_a_while = unruly(site, "brief", how="block", seconds=4)
    called(site, for_a_while, "work")
    for_ever = unruly(site, "endless", how="block")
    called(site, for_ever, "work")
    assert api.wait(start(site, "later", {"quick": {"tool": "probe"}}))["status"] == "succeeded"

    site.probe.open("go")
    assert [api.wait(run)["status"] for run in (for_a_while, neighbour)] == ["succeeded"] * 2
    assert api.run(for_ever)["status"] == "running"
    assert site.probe.count() == 4
    assert sql(site, "SELECT max(crashes) FROM engine_run") == [(0,)]
    assert "The tool 'unruly' blocks the event loop" in site.runner.output


def test_tools_that_never_return_time_out_and_do_not_keep_their_process_from_ending(deploy, mode):
    site = deploy(mode, env=TOOLS)
    api = site.api()
    ways = [("unruly_in_thread", "block")]
    ways += [("unruly", how) for how in ("hang in a thread", "ignore cancellation", "block", "spin")]
    runs = []
    for number, (tool, how) in enumerate(ways):
        runs.append(unruly(site, f"hang{number}", tool, timeout=0.5, how=how))
        called(site, runs[-1], "work")
    assert [(api.wait(run)["error"] or {}).get("kind") for run in runs] == ["timeout"] * len(ways)
    assert api.wait(unruly(site, "sound"))["status"] == "succeeded"
    assert len({call["pid"] for call in site.probe.calls()}) == 1
    assert site.runner.stop() == 0


def test_a_tool_that_exits_fails_its_step_and_nothing_else(deploy, mode):
    site = deploy(mode, env=TOOLS)
    api = site.api()
    neighbour = start(site, "neighbour", {"pay": gated("probe_once")})
    called(site, neighbour, "pay")
    for tool, how, message in [
        ("unruly", "exit", "tried to exit, with 3"),
        ("unruly", "exit in a task", "tried to exit, with 3"),
        ("unruly", "interrupt", "KeyboardInterrupt"),
        ("unruly_in_thread", "exit", "tried to exit, with 3"),
    ]:
        assert message in api.wait(unruly(site, tool, tool, how=how))["error"]["message"]
    site.probe.open("go")
    assert api.wait(neighbour)["status"] == "succeeded"
    assert len({call["pid"] for call in site.probe.calls()}) == 1


@pytest.mark.parametrize(
    ("mode", "how"), [("embedded", "kill"), ("cluster", "kill"), ("cluster", "hold the interpreter")]
)
def test_a_tool_that_takes_its_process_down_every_time_fails_alone(deploy, mode, how):
    site = deploy(mode, env=TOOLS | {"TOOLSNODE_LEASE_SECONDS": 1})
    api = site.api()
    neighbours = [unruly(site, "mixed", gate="go") for _ in range(2)]
    neighbours.append(start(site, "other", {"work": gated()}))
    killer = unruly(site, "mixed", how=how, gate="kill")
    until(lambda: site.probe.count() >= 4)
    site.probe.open("kill")

    def killer_has_ended():
        if not site.server.alive:  # A cluster's pool replaces its workers; a server needs a supervisor.
            site.server.start()
        return sql(site, "SELECT status FROM engine_run WHERE id = RUN", killer) == [("failed",)]

    until(killer_has_ended, timeout=90)
    site.probe.open("go")
    error = api.wait(killer)["error"]
    assert (error["kind"], error["node"]) == ("crashed", "work")
    assert "The tool 'unruly' ended the process" in error["message"]
    assert [api.wait(run)["status"] for run in neighbours] == ["succeeded"] * 3

"""Hosts whose clocks differ from the database's."""

from tests.engine.runner.sites import called, gated, sql, start
from tests.support.waiting import until

DAY = 86_400
SECONDS_LEFT = "SELECT due_at - extract(epoch FROM clock_timestamp())::float FROM engine_run WHERE id = RUN"


def test_leases_and_timers_follow_the_clock_of_the_database(deploy):
    env = {
        "TOOLSNODE_TOOLS": "tests.support.tools,tests.support.wrong_clock",
        "TOOLSNODE_LEASE_SECONDS": 3600,
    }
    site = deploy("cluster", env=env, start=False)
    site.env["TEST_CLOCK_ERROR"] = DAY
    site.start(workers=0)
    site.env["TEST_CLOCK_ERROR"] = -DAY
    behind, api = site.start_worker(), site.api()
    held = start(site, "held", {"pay": gated("probe_once")})
    retry = {"attempts": 2, "backoff": 1800}
    later = start(site, "later", {"work": {"tool": "probe", "config": {"fail": 1}, "retry": retry}})
    called(site, held, "pay")
    until(
        lambda: sql(site, "SELECT 1 FROM engine_run WHERE id = RUN AND lease IS NULL AND revision > 0", later)
    )
    called(site, later, "work")
    assert 3000 < sql(site, SECONDS_LEFT, held)[0][0] < 3601
    assert 600 < sql(site, SECONDS_LEFT, later)[0][0] < 3000

    # While the first worker is frozen, only the second can execute a run, so it has looked for due ones.
    behind.freeze()
    site.env["TEST_CLOCK_ERROR"] = DAY
    site.start_worker()
    api.wait(start(site, "plain", {"other": {"tool": "probe"}}), "succeeded")
    behind.thaw()
    site.probe.open("go")

    api.wait(held, "succeeded")
    assert sql(site, "SELECT max(crashes) FROM engine_run") == [(0,)]
    assert [site.probe.count(step) for step in ("pay", "work")] == [1, 1]

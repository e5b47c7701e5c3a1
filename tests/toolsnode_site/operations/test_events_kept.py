"""Events, waits, and the record of which step took which, after a move and after a restore."""

from tests.support.waiting import until
from tests.toolsnode_site.operations.test_manual import follow
from tests.toolsnode_site.operations.test_restores import restore

FLOW = """
name: order
nodes:
  deposit: {tool: event, config: {name: payment}, input: {key: A1}}
  balance: {tool: event, config: {name: payment, seconds: 3600}, input: {key: A1}, needs: [deposit]}
  delivered: {tool: event, config: {name: delivery}, input: {key: A1}, needs: [balance]}
output: {got: ["{{ deposit.data }}", "{{ balance.data }}", "{{ delivered.data }}"]}
"""


def post(api, name, data):
    return api.post("/events", json={"name": name, "key": "A1", "data": data, "id": data}).status_code


def start_waiting(api):
    """The run has taken one event and waits for a second. Its third is stored already."""
    run = api.start(api.publish(FLOW))
    assert [post(api, "payment", "deposit"), post(api, "delivery", "parcel")] == [202, 202]
    until(lambda: [wait["node"] for wait in api.run(run)["waiting_for"]] == ["balance"])
    return run


def assert_goes_on(api, run):
    assert [post(api, "payment", "deposit"), post(api, "payment", "balance")] == [200, 202]
    assert api.wait(run)["output"] == {"got": ["deposit", "balance", "parcel"]}


def test_a_move_keeps_events_and_waits(deploy):
    old, cluster = deploy(), deploy("cluster", seeded=False, start=False)
    run = start_waiting(old.api())
    old.server.stop()
    cluster.cli("move", old.home)
    cluster.tokens = old.tokens
    cluster.start()
    assert_goes_on(cluster.api(), run)


def test_a_backup_keeps_events_and_waits_and_a_later_event_can_be_posted_again(deploy, mode):
    site = deploy(mode, env={"TOOLSNODE_LEASE_SECONDS": 2})
    run = start_waiting(site.api())
    follow(site, "pg_dump" if mode == "cluster" else "sqlite3")
    assert_goes_on(site.api(), run)
    restore(site)
    site.start()
    assert_goes_on(site.api(), run)

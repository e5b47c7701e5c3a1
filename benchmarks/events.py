"""The time for an event to find its run, among 1,000 runs that wait for events and among 100,000.

`python -m benchmarks.events`. The other waiting runs are copies of one real run, each with a key of its own.
"""

import statistics
import sys
import time

from benchmarks.cluster import cluster
from benchmarks.history import copy_rows

FEW, MANY = 1_000, 100_000
SAMPLES = 50
MOST_RATIO = 2

FLOW = """
name: order
nodes:
  paid:
    tool: event
    config: {name: payment, seconds: 86400}
    input: {key: "{{ input.order }}"}
output: "{{ paid.data }}"
"""


def start_waiting(site, keys):
    """Starts a real run for each key, and returns their ids once all of them wait."""
    before = count_waits(site)
    answer = site.api().post("/flows/order/runs/bulk", json={"inputs": [{"order": key} for key in keys]})
    ids = answer.raise_for_status().json()["ids"]
    while count_waits(site) < before + len(keys):
        time.sleep(0.1)
    return ids


def count_waits(site):
    return site.db.execute("SELECT count(*) FROM engine_eventwait WHERE NOT is_new").fetchone()[0]


def add_copies(site, original, numbers):
    copy_rows(site, "engine_run", "id", original, numbers)
    copy_rows(site, "engine_step", "run_id", original, numbers)
    copy_rows(site, "engine_eventwait", "run_id", original, numbers, match="md5(n::text)")


def measure(site, label, original, copies):
    """The median seconds from sending an event until it is acknowledged, and until its run has ended."""
    keys = [f"{label}-{number}" for number in range(SAMPLES)]
    runs = start_waiting(site, keys)
    add_copies(site, original, copies)
    site.db.execute("VACUUM ANALYZE")
    site.db.execute("CHECKPOINT")
    api, waiting, acknowledged, ended = site.api(), count_waits(site), [], []
    for key, run in zip(keys, runs, strict=True):
        began = time.time()
        answer = api.post("/events", json={"name": "payment", "key": key, "data": {"key": key}, "id": key})
        acknowledged.append(time.time() - began)
        assert answer.status_code == 202, answer.text
        ended.append(site.await_end([run]) - began)
        assert api.run(run)["output"] == {"key": key}
    return waiting, statistics.median(acknowledged), statistics.median(ended)


def main():
    with cluster() as site:
        site.api().publish(FLOW)
        (original,) = start_waiting(site, ["original"])
        few = measure(site, "few", original, range(1, FEW - SAMPLES))
        many = measure(site, "many", original, range(FEW - SAMPLES, MANY - SAMPLES))
    print(f"| From sending an event | {few[0]:,} waiting runs | {many[0]:,} | Ratio |")
    print("| --- | --- | --- | --- |")
    names = ("To its acknowledgement", "To the end of its run")
    for name, before, after in zip(names, few[1:], many[1:], strict=True):
        print(f"| {name} | {before * 1000:.1f} ms | {after * 1000:.1f} ms | {after / before:.2f} |")
    return int(many[2] > MOST_RATIO * few[2])


if __name__ == "__main__":
    sys.exit(main())

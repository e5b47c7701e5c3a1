"""Whether round 1,000 of a loop costs at most twice round 10: `python -m benchmarks.loops`.

A round lasts from the start of its call to the start of the next round's. Each figure is the median of the
rounds around the one named. A round that pauses includes finding its task and deciding it over the API.
"""

import statistics
import sys
import time
from itertools import pairwise

from benchmarks.cluster import cluster

EARLY, LATE, AROUND = 10, 1000, 8
ROUNDS = LATE + AROUND + 2
BOUND = 2


def looping(name, rounds, **keys):
    loop = {
        "until": f"{{{{ output.depth == {rounds} }}}}",
        "next": {"depth": "{{ output.depth }}"},
        "max": rounds,
    }
    return {"name": name, "nodes": {"hop": {"loop": loop, **keys}}, "output": {"depth": "{{ hop.depth }}"}}


def seconds_by_round(site, name, rounds, *, pauses, **keys):
    api = site.api()
    run = api.start(api.publish(looping(name, rounds, **keys)), {"depth": 0})
    for _ in range(rounds if pauses else 0):
        api.decide(_open_task(api, run))
    site.await_end([run["id"]])
    ended = site.db.execute("SELECT output::json->'depth' FROM engine_run WHERE id = %s", [run["id"]])
    assert ended.fetchone() == (rounds,)
    sql = "SELECT (output::json->>'began')::float FROM engine_step WHERE run_id = %s AND name LIKE 'hop[%%]'"
    began = sorted(each for (each,) in site.db.execute(sql, [run["id"]]))
    return [later - earlier for earlier, later in pairwise(began)]


def _open_task(api, run):
    give_up = time.monotonic() + 30
    while not (tasks := api.tasks()):
        assert time.monotonic() < give_up, api.run(run)["status"]
        time.sleep(0.002)
    return tasks[0]


def main():
    cases = {
        "A tool": {"tool": "hop", "pauses": False},
        "A sub-flow": {"flow": "one_hop", "pauses": False},
        "A tool, then a person": {"tool": "hop", "review": {"when": True}, "pauses": True},
    }
    ratios = []
    with cluster() as site:
        site.api().publish({"name": "one_hop", "nodes": {"hop": {"tool": "hop"}}, "output": "{{ hop }}"})
        print(f"| Each round | Round {EARLY} | Round {LATE:,} | Ratio |\n| --- | --- | --- | --- |")
        for number, (title, keys) in enumerate(cases.items()):
            seconds_by_round(site, f"warm{number}", 30, **keys)
            seconds = seconds_by_round(site, f"loop{number}", ROUNDS, **keys)
            early, late = (statistics.median(seconds[at - AROUND : at + AROUND + 1]) for at in (EARLY, LATE))
            ratios.append(late / early)
            print(
                f"| {title} | {early * 1000:.2f} ms | {late * 1000:.2f} ms | {ratios[-1]:.2f} |", flush=True
            )
    if max(ratios) > BOUND:
        sys.exit(f"A late round costs over {BOUND} times an early one.")


if __name__ == "__main__":
    main()

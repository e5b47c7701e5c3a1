"""Other work during a large bulk start, and a second worker's share: `python -m benchmarks.fairness`."""

import statistics
import time
from collections import Counter

from benchmarks import flows
from benchmarks.cluster import START, cluster

BULK = 10_000


def beside_backlog(site, seconds):
    """The times of another flow's runs, and of resumed runs of the backlog's own flow."""
    api, name = site.api(), f"bulk{int(seconds)}"
    nodes = {
        "ask": flows.hop("input.depth", review={"when": "{{ input.ask is defined }}"}),
        "work": flows.hop("ask.depth", seconds),
    }
    api.publish(flows.flow(name, nodes))
    tasks = [api.tasks(api.wait(api.start(name, START | {"ask": True})))[0] for _ in range(5)]
    ids = site.start_bulk(name, BULK) + site.start_bulk(name, BULK)
    time.sleep(0.5)
    others, decided = [], []
    for task in tasks:
        others.append(site.time_runs("diamond", 1, 3))
        decided.append(time.time())
        api.decide(task)
    assert api.run(ids[-1])["status"] == "queued", "The backlog was gone too soon to tell."
    resumed = [api.wait(task["run"])["output"]["began"] - at for task, at in zip(tasks, decided, strict=True)]
    site.await_end(ids)
    return statistics.median(others), statistics.median(resumed)


def main():
    with cluster() as site:
        site.api().publish(flows.diamond())
        for seconds, label in ((0, "instant"), (2, "two-second")):
            other, resumed = beside_backlog(site, seconds)
            print(
                f"Behind {2 * BULK:,} runs of {label} steps: another flow's run took {other * 1000:.0f} ms, "
                f"and a decided run went on after {resumed * 1000:.0f} ms"
            )
        second = site.start_worker()
        second.wait_until(lambda: "Starting" in second.output)
        time.sleep(2)
        ids = site.start_bulk("diamond", BULK)
        site.await_end(ids)
        wanted = set(ids)
        steps = Counter(
            worker.pid
            for worker in site.workers
            for line in worker.output.splitlines()
            if line.partition(" run=")[2][:36] in wanted
        )
        print(
            f"Two workers did {' and '.join(f'{n / steps.total():.0%}' for n in steps.values())} of a backlog"
        )


if __name__ == "__main__":
    main()

"""What ten times the work costs: `python -m benchmarks.growth`."""

import statistics

from benchmarks import flows
from benchmarks.cluster import cluster

ROUNDS = 3


def backlog(site, runs):
    """The time to drain runs that were all queued before the worker could see them."""
    site.runner.freeze()
    ids = [each for _ in range(runs // 1000) for each in site.start_bulk("diamond", 1000)]
    began = site.db.execute("SELECT extract(epoch FROM clock_timestamp())::float").fetchone()[0]
    site.runner.thaw()
    return site.await_end(ids) - began


def main():
    with cluster() as site:
        publish = site.api().publish
        publish(flows.diamond())
        cases = {
            "runs in one bulk start": (1000, lambda n: site.time_runs("diamond", n, 3)),
            "chain length": (100, lambda n: site.time_runs(publish(flows.chain(f"chain{n}", n)), 1, n)),
            "map width": (1000, lambda n: site.time_runs(publish(flows.fanout(f"map{n}", n)), 1, 3)),
            "backlog": (2000, lambda n: backlog(site, n)),
        }
        print("| What grows | From | Time | At ten times | Ratio |\n| --- | --- | --- | --- | --- |")
        for name, (size, measure) in cases.items():
            measure(size)
            pairs = [(measure(size), measure(size * 10)) for _ in range(ROUNDS)]
            small, large = (statistics.median(times) for times in zip(*pairs, strict=True))
            print(f"| {name} | {size:,} | {small:.3f} s | {large:.3f} s | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()

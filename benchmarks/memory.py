"""A worker's memory with 1,000 runs in flight, and with paused runs: `python -m benchmarks.memory`."""

import argparse
import time

import psutil

from benchmarks import flows
from benchmarks.cluster import cluster

IN_FLIGHT = 1000
PAUSED = 10_000
STEP_SECONDS = 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    minutes = parser.parse_args().minutes
    with cluster() as site:
        site.api().publish(flows.diamond("slow", STEP_SECONDS))
        site.api().publish(flows.resume())
        site.time_runs("slow", 1, 3)
        (worker,) = psutil.Process(site.runner.pid).children()

        def megabytes():
            return worker.memory_info().rss / 1e6

        def count(*statuses):
            sql = "SELECT count(*) FROM engine_run WHERE status = ANY(%s)"
            return site.db.execute(sql, [list(statuses)]).fetchone()[0]

        print(f"idle: {megabytes():.0f} MB")
        for minute in range(1, minutes + 1):
            until, sizes, running = time.monotonic() + 60, [], []
            while time.monotonic() < until:
                if count("queued") < IN_FLIGHT:
                    site.start_bulk("slow", IN_FLIGHT)
                time.sleep(1)
                sizes.append(megabytes())
                running.append(count("running"))
            print(
                f"minute {minute}: at most {max(sizes):.0f} MB, up to {max(running):,} runs in flight",
                flush=True,
            )
        while count("queued", "running"):
            time.sleep(1)
        assert not count("failed")
        before = megabytes()
        site.await_end(site.start_bulk("resume", PAUSED))
        leases = site.db.execute("SELECT count(*) FROM engine_run WHERE lease IS NOT NULL").fetchone()[0]
        print(f"{count('succeeded'):,} runs succeeded; then {before:.0f} MB")
        print(f"with {count('waiting'):,} runs paused: {megabytes():.0f} MB, {leases} leases")


if __name__ == "__main__":
    main()

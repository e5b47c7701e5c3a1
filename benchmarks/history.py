"""Everyday queries with 1,000,000 finished runs and 100,000 open tasks, and with a hundredth of that.

`python -m benchmarks.history`. The history is copies of one real finished run and one real paused run.
"""

import statistics
import time

import httpx

from benchmarks import flows
from benchmarks.cluster import START, cluster

FINISHED, OPEN = 1_000_000, 100_000
SAMPLES = 60


def copy_rows(site, table, key, original, numbers, **changed):
    """Copies a run's rows in a table, once for each number. Each copy's run id is made from its number."""
    sql = "SELECT column_name FROM information_schema.columns WHERE table_name = %s AND is_identity = 'NO'"
    columns = [name for (name,) in site.db.execute(sql, [table])]
    changed[key] = "(lpad(to_hex(n), 12, '0') || '70008000000000000000')::uuid"
    values = ", ".join(changed.get(name, f'original."{name}"') for name in columns)
    names = ", ".join(f'"{name}"' for name in columns)
    site.db.execute(
        f"INSERT INTO {table} ({names}) SELECT {values} FROM generate_series(%s::int, %s::int) AS n, "
        f"{table} AS original WHERE original.{key} = %s",
        [numbers.start, numbers.stop - 1, original],
    )


def grow(site, finished, paused, low, high):
    """Adds the history between two shares of the whole."""
    for run, total, offset in ((finished, FINISHED, 0), (paused, OPEN, FINISHED)):
        numbers = range(offset + int(total * low), offset + int(total * high))
        copy_rows(site, "engine_run", "id", run, numbers)
        copy_rows(site, "engine_step", "run_id", run, numbers)
        copy_rows(site, "review_task", "run_id", run, numbers)
    site.db.execute("VACUUM ANALYZE")
    site.db.execute("CHECKPOINT")


def median_time(action):
    times = []
    for _ in range(SAMPLES):
        began = time.perf_counter()
        action().raise_for_status()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def measure(site):
    api = site.api("reviewer")

    def next_task():
        answer = api.post("/tasks/next", json={})
        site.db.execute("UPDATE review_task SET claimed_until = NULL WHERE id = %s", [answer.json()["id"]])
        return answer

    def pages(user):
        return httpx.Client(base_url=site.url, cookies=site.cookies(user), trust_env=False)

    with pages("reviewer") as reviewer, pages("operator") as operator:
        return {
            "inbox page": median_time(lambda: reviewer.get("/inbox/")),
            "next task": median_time(next_task),
            "run list page": median_time(lambda: operator.get("/runs/")),
            "run list page, one flow's failures": median_time(
                lambda: operator.get("/runs/?flow=one&status=failed")
            ),
            "run list page, as a reviewer": median_time(lambda: reviewer.get("/runs/")),
            "leasing: a one-step run, start to end": statistics.median(
                site.time_runs("one", 1, 1) for _ in range(SAMPLES)
            ),
        }


def main():
    with cluster() as site:
        api = site.api()
        finished = api.wait(api.start(api.publish(flows.chain("one", 1)), START))["id"]
        paused = api.wait(api.start(api.publish(flows.resume()), START))["id"]
        grow(site, finished, paused, 0, 0.01)
        small = measure(site)
        grow(site, finished, paused, 0.01, 1)
        large = measure(site)
    print("| Query | A hundredth | All | Ratio |\n| --- | --- | --- | --- |")
    for name, before in small.items():
        print(
            f"| {name} | {before * 1000:.1f} ms | {large[name] * 1000:.1f} ms | {large[name] / before:.2f} |"
        )


if __name__ == "__main__":
    main()

"""Finding and erasing one subject among 10,000 runs, and among 1,000,000: `python -m benchmarks.erasure`.

The history is copies of one real run, each with its own subject, steps, task, decision, audit entries, event,
idempotency key, cached output and callback. Each subject that is erased has three real runs of that kind.
It fails if the larger history takes over twice as long, or if a query's plan reads a large table through.
"""

import argparse
import json
import re
import statistics
import sys
import time

from benchmarks.cluster import cluster
from benchmarks.history import copy_rows

SMALL, SUBJECTS, RUNS_A_SUBJECT = 10_000, 15, 3
FLOW = """
name: order
subject: "{{ input.customer }}"
nodes:
  look: {tool: echo, cache: {ttl: 86400}}
  check: {tool: echo, needs: [look], input: {order: "{{ input.order }}"}, review: {when: "{{ true }}"}}
  paid: {tool: event, needs: [check], config: {name: payment}, input: {key: "{{ input.order }}"}}
"""
RUN_ID = "(lpad(to_hex(n), 12, '0') || '70008000000000000000')::uuid"
PAGES_READ = """SELECT relname, pg_stat_get_xact_blocks_fetched(oid) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace"""


def real_runs(api, customers, prefix):
    runs = []
    for number, customer in enumerate(customers):
        order = f"{prefix}-{number}"
        runs.append(api.start("order", {"customer": customer, "order": order}, idempotency_key=order))
        api.post("/events", json={"name": "payment", "key": order, "id": order}).raise_for_status()
    for run in runs:
        api.decide(api.tasks(api.wait(run, "waiting"))[0], comment="Fine.")
    return [api.wait(run, "succeeded")["id"] for run in runs]


def grow(site, run, numbers):
    def copy(table, key, **changed):
        copy_rows(site, table, key, run, numbers, **changed)

    def insert(sql):
        site.db.execute(sql.replace("NUMBERS", f"generate_series({numbers.start}, {numbers.stop - 1}) AS n"))

    for table in ("engine_step", "review_runtext"):
        copy(table, "run_id")
    copy("engine_run", "id")
    copy("engine_runsubject", "run_id", subject="""'"customer-' || n / 3 || '"'""")
    insert(f"""INSERT INTO engine_startkey (flow_id, key, input_digest, first_run)
        SELECT flow.id, 'order-' || n, md5(n::text), {RUN_ID} FROM NUMBERS, engine_flow AS flow""")
    insert(f"""INSERT INTO engine_cachedoutput (key, output, stored_at, expires_at, run)
        SELECT md5(n::text), '{{}}', 0, 1e10, {RUN_ID} FROM NUMBERS""")
    copy("engine_auditentry", "run")
    last_task = site.db.execute("SELECT max(id) FROM review_task").fetchone()[0]
    copy("review_task", "run_id")
    names = "SELECT column_name FROM information_schema.columns WHERE table_name = 'review_decision'"
    columns = [f'"{name}"' for (name,) in site.db.execute(names) if name not in ("id", "task_id")]
    insert(f"""INSERT INTO review_decision (task_id, {", ".join(columns)})
        SELECT task.id, {", ".join(f"first.{each}" for each in columns)}
        FROM review_task AS task, (SELECT * FROM review_decision ORDER BY id LIMIT 1) AS first
        WHERE task.id > {last_task}""")
    insert(f"""WITH events AS (
            INSERT INTO engine_event (name, key, match, data, id_digest, created_at, is_new)
            SELECT 'payment', n, md5(n::text), '{{}}', md5(n::text), now(), false FROM NUMBERS
            RETURNING id, key::int AS n)
        INSERT INTO engine_takenevent (run_id, event_id, step) SELECT {RUN_ID}, id, 'paid' FROM events""")
    insert("""INSERT INTO engine_auditentry (at, event, actor, flow, subject, details)
        SELECT now(), 'event.posted', 'admin', '', 'payment', '{"key":"order-' || n || '"}' FROM NUMBERS""")
    insert(f"""INSERT INTO engine_message
            (key, lane_id, "to", event, body, run, status, queued_at, attempts, error)
        SELECT gen_random_uuid(), 'callback', '', 'run.succeeded', '{{}}', {RUN_ID}, 'sent', now(), 1, ''
        FROM NUMBERS""")
    site.db.execute("VACUUM ANALYZE")
    site.db.execute("CHECKPOINT")


def time_erasures(subjects):
    """It runs in `toolsnode shell`, so that starting Python is no part of the times."""
    from django.db import connection, transaction
    from django.test.utils import CaptureQueriesContext

    from engine.actors import SYSTEM
    from engine.runs.queries import list_runs
    from review.erasure import erase

    actions = {
        "find by subject": lambda subject: list_runs(SYSTEM, subject=subject).items,
        "search the runs page": lambda subject: list_runs(SYSTEM, search=subject).items,
        "erase": lambda subject: erase(subject, user=SYSTEM).runs,
    }
    times = {name: [] for name in actions}
    with transaction.atomic(), connection.cursor() as cursor:
        before = dict(cursor.execute(PAGES_READ).fetchall())
        with CaptureQueriesContext(connection) as captured:
            for action in actions.values():
                action(subjects[0])
        pages = sum(count - before[name] for name, count in cursor.execute(PAGES_READ).fetchall())
    statements = [each["sql"] for each in captured if each["sql"].startswith(("SELECT", "UPDATE", "DELETE"))]
    for subject in subjects[1:]:
        for name, action in actions.items():
            began = time.perf_counter()
            assert len(action(subject)) == RUNS_A_SUBJECT
            times[name].append(time.perf_counter() - began)
    scans = []
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT relname FROM pg_class WHERE reltuples >= {SMALL}")
        large = {name for (name,) in cursor.fetchall()}
        for sql in statements:
            cursor.execute(f"EXPLAIN {sql}")
            if large & set(re.findall(r"Seq Scan on (\w+)", str(cursor.fetchall()))):
                scans.append(sql)
    medians = {name: statistics.median(each) for name, each in times.items()}
    print(json.dumps({"times": medians, "statements": len(statements), "scans": scans, "pages": pages}))


def measure(site, subjects):
    code = f"from benchmarks.erasure import time_erasures; time_erasures({subjects!r})"
    return json.loads(site.cli("shell", "-c", code).stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000, help="the size of the larger history")
    runs = parser.parse_args().runs
    with cluster() as site:
        api = site.api()
        api.publish(FLOW)
        [original] = real_runs(api, ["original"], "original")
        subjects = [f"erased-{number}" for number in range(2 * SUBJECTS)]
        real_runs(api, subjects * RUNS_A_SUBJECT, "real")
        site.kill_all()
        grow(site, original, range(SMALL))
        small = measure(site, subjects[:SUBJECTS])
        grow(site, original, range(SMALL, runs))
        large = measure(site, subjects[SUBJECTS:])
    print(f"| One subject | Among {SMALL:,} runs | Among {runs:,} | Ratio |\n| --- | --- | --- | --- |")
    ratios = []
    for name, before in small["times"].items():
        after = large["times"][name]
        ratios.append(after / before)
        print(f"| {name} | {before * 1000:.1f} ms | {after * 1000:.1f} ms | {after / before:.2f} |")
    pages = small["pages"], large["pages"]
    print(f"| database pages read by all three | {pages[0]:,} | {pages[1]:,} | {pages[1] / pages[0]:.2f} |")
    print(f"\nOf {large['statements']} statements, {len(large['scans'])} read a large table through.")
    print(*large["scans"], sep="\n")
    sys.exit(max(ratios) > 2 or bool(large["scans"]))


if __name__ == "__main__":
    main()

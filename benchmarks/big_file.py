"""A large upload in cluster mode, and the pages meanwhile: `python -m benchmarks.big_file [--rows N]`."""

import argparse
import csv
import re
import statistics
import time

import httpx
import psutil

from benchmarks.cluster import cluster

FLOW = """
name: rows
input_schema:
  type: object
  properties: {id: {type: string}, text: {type: string}, amount: {type: number}}
  required: [id, text, amount]
nodes: {a: {tool: echo}}
output: {id: "{{ a.id }}"}
"""


def megabytes(process):
    """The resident memory of the largest of a process and its children."""
    parent = psutil.Process(process.pid)
    return max(each.memory_info().rss for each in [parent, *parent.children(recursive=True)]) / 1e6


def watch(site, browser, title, began, done):
    """Loads pages until the query `done` gives a row, and prints how they and the memory fared."""
    delays, web, worker = [], 0, 0
    while not delays or not site.db.execute(done).fetchone():
        for path in ("/", "/runs/", "/inbox/"):
            delays.append(browser.get(path).raise_for_status().elapsed.total_seconds() * 1000)
            web, worker = max(web, megabytes(site.server)), max(worker, megabytes(site.runner))
            time.sleep(0.1)
    print(
        f"{title:9} {time.monotonic() - began:6.1f} s   pages: median {statistics.median(delays):4.0f} ms,"
        f" worst {max(delays):5.0f} ms   memory: web {web:.0f} MB, worker {worker:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with cluster() as site, httpx.Client(base_url=site.url, trust_env=False, timeout=600) as browser:
        site.api().publish(FLOW)
        site.api().wait(site.api().start("rows", {"id": "", "text": "", "amount": 0}))
        with (path := site.folder / "rows.csv").open("w") as file:
            file.write("ID,Text,Amount\n")
            file.writelines(f"{n:07},{'some words ' * 20},{n / 4}\n" for n in range(rows))
        browser.cookies.update(site.cookies("operator"))
        browser.headers["X-CSRFToken"] = browser.cookies["csrftoken"]
        print(f"{rows:,} rows, {path.stat().st_size / 1e6:.1f} MB")
        watch(site, browser, "Idle", time.monotonic(), "SELECT 1")

        began = time.monotonic()
        with path.open("rb") as file:
            page = browser.post("/files/", data={"flow": "rows"}, files={"file": file}).headers["location"]
        watch(site, browser, "Checking", began, "SELECT 1 FROM engine_upload WHERE stage = 'checked'")
        revision = re.search(r'name="revision" value="(\d+)"', browser.get(page).text)[1]
        began = time.monotonic()
        browser.post(f"{page}start/", data={"revision": revision})
        watch(site, browser, "Starting", began, "SELECT 1 FROM engine_upload WHERE stage = 'started'")
        over = "SELECT 1 WHERE NOT EXISTS (SELECT FROM engine_run WHERE status IN ('queued', 'running'))"
        watch(site, browser, "Running", began, over)

        began = time.monotonic()
        with browser.stream("GET", f"{page}results.csv") as results:
            for n, row in zip(range(rows), csv.DictReader(results.iter_lines()), strict=True):
                assert (row["status"], row["output.id"]) == ("succeeded", f"{n:07}"), row
        watch(site, browser, "Results", began, "SELECT 1")


if __name__ == "__main__":
    main()

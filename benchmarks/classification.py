"""Labelled text through a flow: `python -m benchmarks.classification --train FILE --test FILE`."""

import argparse
import csv
import time
from pathlib import Path

from benchmarks.cluster import cluster

FLOW = """
name: triage
nodes:
  intent:
    tool: classify
    config: {examples: training}
    review: {below: 0.8}
output: "{{ intent }}"
"""


def pages(api, path, **filters):
    cursor = {}
    while True:
        page = api.get(path, params={"limit": 1000, **filters, **cursor}).json()
        yield from page["items"]
        if not page["next"]:
            return
        cursor = {"cursor": page["next"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--train", "--test"):
        parser.add_argument(name, type=Path, required=True, help="CSV with the columns text and label")
    options = parser.parse_args()
    with options.test.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with cluster() as site:
        api, began = site.api(), time.time()
        site.cli("examples", "import", "training", options.train.resolve())
        print(f"Imported and trained in {time.time() - began:.1f} s")
        api.publish(FLOW)
        began = time.time()
        inputs = [{"text": row["text"]} for row in rows]
        ids = api.post("/flows/triage/runs/bulk", json={"inputs": inputs}).json()["ids"]
        seconds = site.await_end(ids) - began
        passed = {run["id"]: run["output"]["label"] for run in pages(api, "/runs", status="succeeded")}
        paused = {task["run"]: task["output"]["label"] for task in pages(api, "/tasks", status="open")}
    truth = {run_id: row["label"].casefold() for run_id, row in zip(ids, rows, strict=True)}
    assert passed.keys() | paused.keys() == truth.keys()

    def wrong(answers):
        return sum(label.casefold() != truth[run_id] for run_id, label in answers.items()) / len(answers)

    print(f"{len(ids):,} runs in {seconds:.1f} s, {1 - wrong(passed | paused):.1%} right")
    print(f"{len(paused) / len(ids):.1%} reached the inbox; {wrong(passed):.1%} of the rest were wrong")


if __name__ == "__main__":
    main()

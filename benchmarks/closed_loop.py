"""A team's first items through the real product, with the data's own labels standing in for reviewers.

It starts from ten examples a class and reviews everything. At moments that are fixed beforehand it retrains,
certifies the candidate and publishes it. The test rows only measure: nothing is chosen by them.
"""

import argparse
import csv
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from benchmarks.classification import pages
from benchmarks.cluster import cluster
from benchmarks.loop_plot import plot

EXAMPLES_A_CLASS = 10
TARGET = 0.02
AUDIT_WHILE_LEARNING, AUDIT_AFTERWARDS = 0.35, 0.05
MOMENTS = (0.5, 1)
"""As shares of the items. A model's first check spends 2.5%, so two keep the whole loop within 5%."""
WAVE = 500
EVERYTHING = 1.01
"""A threshold that no confidence reaches."""


class Team:
    def __init__(self, site):
        self.site, self.api = site, site.api()
        self.api.timeout = 1800
        self.model, self.threshold, self.decisions = 1, EVERYTHING, 0

    def publish(self, audit):
        self._publish("triage", review={"below": self.threshold, "audit": audit})

    def review(self, rows):
        """Runs the rows and decides every task. Returns the share that went to a person."""
        truth = self._start("triage", rows)

        def decide(task):
            label = truth[task["run"]]
            right = same(task["output"]["label"], label)
            self.api.decide(task, **({} if right else {"action": "edit", "output": {"label": label}}))

        tasks = list(pages(self.api, "/tasks", status="open"))
        with ThreadPoolExecutor(4) as reviewers:
            list(reviewers.map(decide, tasks))
        self.decisions += len(tasks)
        return len(tasks) / len(rows)

    def improve(self):
        """Retrains, and publishes the candidate if it is certified. Else the last one serves on."""
        self.api.post("/examples/intents/retrain").raise_for_status()
        while (job := self.api.get("/examples/intents").json()["retraining"])["status"] != "succeeded":
            assert job["status"] != "failed", job["error"]
            time.sleep(1)
        question = {"max_error": TARGET, "model": job["model"]}
        found = self.api.post("/flows/triage/nodes/intent/certify", json=question).raise_for_status().json()
        if found["threshold"] is not None:
            self.model, self.threshold = job["model"], found["threshold"]
            self.publish(AUDIT_WHILE_LEARNING)
        return found

    def measure(self, rows):
        """The share of the rows that the threshold passes, and the error among those. Nobody reviews them."""
        if self.threshold == EVERYTHING:
            return 0, None
        name = self._publish(f"measure{self.decisions}")
        return _score(self._finished(name, rows), len(rows), self.threshold)

    def go_live(self, rows):
        """The same, counted from the runs of the real flow that end with no person, audits and all."""
        self.publish(AUDIT_AFTERWARDS)
        return _score(self._finished("triage", rows), len(rows), 0)

    def _publish(self, name, **node):
        intent = {"tool": "classify", "config": {"examples": "intents", "model": self.model}, **node}
        return self.api.publish({"name": name, "nodes": {"intent": intent}, "output": "{{ intent }}"})

    def _start(self, flow, rows):
        truth = {}
        for start in range(0, len(rows), 10_000):
            texts, labels = zip(*rows[start : start + 10_000], strict=True)
            answer = self.api.post(f"/flows/{flow}/runs/bulk", json={"inputs": [{"text": t} for t in texts]})
            ids = answer.raise_for_status().json()["ids"]
            self.site.await_end(ids)
            truth.update(zip(ids, labels, strict=True))
        assert not self.api.get("/runs", params={"status": "failed"}).json()["items"]
        return truth

    def _finished(self, flow, rows):
        truth = self._start(flow, rows)
        runs = pages(self.api, "/runs", flow=flow, status="succeeded")
        return [(run["output"], truth[run["id"]]) for run in runs if run["id"] in truth]


def same(one, other):
    return one.casefold() == other.casefold()


def _score(answers, size, threshold):
    passed = [same(output["label"], label) for output, label in answers if output["confidence"] >= threshold]
    return len(passed) / size, passed.count(False) / len(passed) if passed else None


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [(row["text"], row["label"].strip()) for row in csv.DictReader(file)]


def split(rows, seed):
    """The first examples, and the stream of items, in a random order."""
    examples, stream, counts = [], [], Counter()
    for row in random.Random(seed).sample(rows, len(rows)):
        counts[row[1]] += 1
        (examples if counts[row[1]] <= EXAMPLES_A_CLASS else stream).append(row)
    return examples, stream


def figures(passed, error):
    return f"{passed:.1%} of held-out rows pass" + ("" if error is None else f", {error:.2%} of them wrong")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--train", "--test"):
        parser.add_argument(name, type=Path, required=True, help="CSV with the columns text and label")
    parser.add_argument("--features", choices=["tfidf", "embeddings"], default="embeddings")
    parser.add_argument("--items", type=int, default=8000, help="how many training rows arrive")
    parser.add_argument("--seed", type=int, default=0, help="of their order; the product draws the audits")
    parser.add_argument("--plot", type=Path, default=Path("closed-loop.svg"))
    options = parser.parse_args()
    (examples, stream), held_out = split(read(options.train), options.seed), read(options.test)
    if len(stream := stream[: options.items]) < 4:
        parser.error(f"--train has too few rows beyond {EXAMPLES_A_CLASS} examples a class.")
    loads, measures, done = [], [(0, 0, None)], 0
    with cluster() as site:
        with (site.folder / "examples.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *examples])
        site.cli("examples", "import", "intents", "examples.csv", "--features", options.features)
        team = Team(site)
        team.publish(AUDIT_WHILE_LEARNING)
        for moment in (round(share * len(stream)) for share in MOMENTS):
            while wave := stream[done : min(done + WAVE, moment)]:
                loads.append((done, done := done + len(wave), team.review(wave)))
                print(f"{done:,} items: {loads[-1][2]:.0%} of the last wave reviewed", file=sys.stderr)
            found = team.improve()
            measures.append((done, *team.measure(held_out)))
            print(
                f"{done:,} items, {team.decisions:,} decisions, {found['labels']:,} audits.", found["summary"]
            )
            print(f"  Model {team.model}: {figures(*measures[-1][1:])}.", flush=True)
        print(f"Live, with {AUDIT_AFTERWARDS:.0%} audits: {figures(*team.go_live(held_out))}.")
    options.plot.write_text(plot(options.features, loads, measures, TARGET), encoding="utf-8")


if __name__ == "__main__":
    main()

"""One chaos check of one deployment."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from tests.chaos.ledger import Ledger
from tests.chaos.mayhem import LEASE_SECONDS, Mayhem
from tests.chaos.people import People
from tests.chaos.tools import FLOW
from tests.chaos.verdict import violations

ENV = {"TOOLSNODE_TOOLS": "tests.chaos.tools", "TOOLSNODE_LEASE_SECONDS": LEASE_SECONDS}
_RECOVERY_SECONDS = 90


@dataclass
class Report:
    figures: dict = field(default_factory=dict)
    violations: dict = field(default_factory=lambda: defaultdict(list))

    def __str__(self):
        lines = [f"  {name:<44}{value}" for name, value in self.figures.items()]
        for kind, examples in self.violations.items():
            lines.append(f"  VIOLATION: {kind}: {len(examples)}, such as {examples[0]}")
        return "\n".join([*lines, "  FAILED" if self.violations else "  No violations."])


def check(site, *, seed, runs, rounds, seconds):
    """`site` is running with `ENV`, and two workers if it is a cluster. Runs are started for `seconds`."""
    began, ledger, report = time.monotonic(), Ledger(site.probe), Report()
    site.api().publish(FLOW)
    mayhem = Mayhem(site, ledger, seed)
    people = People(site, ledger, mayhem, seed)
    with ThreadPoolExecutor(4) as threads:
        try:
            starting = threads.submit(people.start_runs, runs, seconds)
            reviewing = [threads.submit(people.review, user) for user in ("reviewer", "operator", "admin")]
            mayhem.deal(rounds, pause=0.55 * seconds / (rounds * len(mayhem.faults)))
            give_up_at = max(time.monotonic(), began + seconds) + _RECOVERY_SECONDS
            while time.monotonic() < give_up_at and not (starting.done() and _at_rest(site.api())):
                time.sleep(0.5)
        finally:
            people.done.set()
    for each in (starting, *reviewing):
        each.result()

    stored = _listed(site.api(), "/runs")
    tasks = {}
    for status in ("open", "decided", "closed"):
        tasks |= _listed(site.api(), "/tasks", status=status)
    ledger.catch_up()
    for kind, example in violations(stored, tasks, people, ledger):
        report.violations[kind].append(example)
    if len(people.started) < runs:
        report.violations["runs could not be started"].append(f"{len(people.started)} of {runs}")
    for process in {site.server, *mayhem.runners}:
        if not process.alive:
            report.violations["a process ended by itself"].append(process.log.name)
    report.figures = _figures(stored, tasks, people, ledger, mayhem)
    report.figures["seconds"] = round(time.monotonic() - began)
    return report


def _at_rest(api):
    with suppress(httpx.HTTPError):
        # In the order in which a run moves on, and twice, so that none slips between two looks.
        return not any(
            api.get("/runs", params={"status": status, "limit": 1}).raise_for_status().json()["items"]
            for status in ("waiting", "queued", "running") * 2
        )
    return False


def _listed(api, path, **filters):
    found, params = {}, {"limit": 1000, **filters}
    while params.get("cursor", True):
        page = api.get(path, params=params).raise_for_status().json()
        found |= {item["id"]: item for item in page["items"]}
        params["cursor"] = page["next"]
    return found


def _figures(runs, tasks, people, ledger, mayhem):
    doubts = [task["decision"] for task in tasks.values() if task["reason"] == "unknown_outcome"]
    settled = Counter(decision["action"] for decision in doubts if decision)
    steps = ("prepare", "aside", "judge", "notify")
    return {
        "faults": _counted(mayhem.dealt),
        "runs acknowledged": len(people.started),
        "runs stored": _counted(Counter(run["status"] for run in runs.values())),
        "runs rejected by a reviewer": sum(t["decision"]["action"] == "reject" for t in _decided(tasks)),
        "decisions acknowledged": len(people.decisions),
        "decisions stored": len(_decided(tasks)),
        "decisions that lost a race": people.counts["lost races"],
        "`once` effects": sum(len(ledger.of(run, "charged")) for run in runs),
        "`once` calls in doubt, each a task": (
            f"{len(doubts)} ({settled['edit']} had taken effect, {settled['retry']} had not)"
        ),
        "repeatable calls made again": sum(len(ledger.of(run, step)[1:]) for run in runs for step in steps),
        "requests unanswered": people.counts["unanswered"],
        "requests refused while PostgreSQL was away": people.counts["refused"],
    }


def _decided(tasks):
    return [task for task in tasks.values() if task["decision"]]


def _counted(counter):
    return ", ".join(f"{name}: {times}" for name, times in sorted(counter.items()))

"""One chaos check of one deployment."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
import psycopg

from tests.chaos.agents import AGENT, Model, start_agents
from tests.chaos.instalments import INSTALMENT, INSTALMENTS, RUNS_AN_ACCOUNT, Bank
from tests.chaos.ledger import Ledger
from tests.chaos.mayhem import LEASE_SECONDS, Mayhem
from tests.chaos.people import People
from tests.chaos.tools import FLOW, PAYOUTS
from tests.chaos.verdict import begun_after_cancel, violations
from tests.engine.runner.sites import sql
from tests.support.waiting import until

ENV = {
    "TOOLSNODE_TOOLS": "tests.chaos.tools",
    "TOOLSNODE_LEASE_SECONDS": LEASE_SECONDS,
    "TOOLSNODE_WORKER_THREADS": 16,
    "TOOLSNODE_GRACE_SECONDS": 0.3,
    "TOOLSNODE_HTTP_ALLOW": "127.0.0.1",  # The agent's model.
}
_RECOVERY_SECONDS = 90
_RUNS_A_PAYOUT = 200
_RUNS_AN_AGENT = 15
"""There are about as many runs of the loop as of the agent."""


@dataclass
class Report:
    figures: dict = field(default_factory=dict)
    violations: dict = field(default_factory=lambda: defaultdict(list))

    def __str__(self):
        lines = [f"  {name:<44}{value}" for name, value in self.figures.items()]
        for kind, examples in self.violations.items():
            lines.append(f"  VIOLATION: {kind}: {len(examples)}, such as {examples[0]}")
        return "\n".join([*lines, "  FAILED" if self.violations else "  No violations."])


def check(site, *, seed, runs, rounds, seconds, redis_down=0):
    """`site` runs with `ENV`: a cluster, with two workers and two web processes.

    Runs start for `seconds`. In a cluster they start for `redis_down` seconds before that, without Redis.
    """
    redis_down = redis_down if site.mode == "cluster" else 0
    pause_seconds, seconds = 0.55 * seconds, seconds + redis_down
    began, ledger, report = time.monotonic(), Ledger(site.probe), Report()
    site.api().publish(FLOW)
    site.api().publish(PAYOUTS)
    mayhem = Mayhem(site, ledger, seed)
    people = People(site, ledger, mayhem, seed)
    bank, model, agents = Bank(people, seed), Model(mayhem), runs // _RUNS_AN_AGENT
    with model.serving(), ThreadPoolExecutor(8) as threads:
        try:
            for flow in (INSTALMENT, INSTALMENTS, AGENT.replace("MODEL_URL", model.url)):
                site.api().publish(flow)
            long_starts = [
                threads.submit(bank.work, 1 + agents // RUNS_AN_ACCOUNT, seconds),
                threads.submit(start_agents, people, agents, seconds, seed),
            ]
            starting = threads.submit(people.start_runs, runs, seconds)
            cancelling = threads.submit(people.cancel_runs, 1 + runs // _RUNS_A_PAYOUT, seconds)
            reviewing = [threads.submit(people.review, user) for user in ("reviewer", "operator", "admin")]
            if redis_down:
                _deal_without_redis(site, people, mayhem, redis_down, report)
            mayhem.deal(rounds, pause=pause_seconds / (rounds * len(mayhem.faults)))
            time.sleep(max(0, began + seconds - time.monotonic()))
            _await_rest(site, starting, cancelling, *long_starts)
            earlier = len(people.payouts)
            stopping = threads.submit(_stop_workers_in_payouts, people, mayhem, ledger, rounds)
            _await_rest(site, stopping)
        finally:
            people.done.set()
    for each in (starting, cancelling, stopping, *reviewing, *long_starts):
        each.result()

    stored = _listed(site.api(), "/runs")
    for run in {*people.cancels, *people.long_runs} & stored.keys():
        stored[run] = site.api().run({"id": run})
    tasks = {}
    for status in ("open", "decided", "closed"):
        tasks |= _listed(site.api(), "/tasks", status=status)
    ledger.catch_up()
    for kind, example in violations(stored, tasks, people, ledger, model, people.payouts[earlier:]):
        report.violations[kind].append(example)
    if len(people.started) < runs:
        report.violations["runs could not be started"].append(f"{len(people.started)} of {runs}")
    for log in mayhem.bad_exits:
        report.violations["a process did not stop cleanly"].append(log)
    for process in {site.server, *mayhem.runners}:
        if not process.alive:
            report.violations["a process ended by itself"].append(process.log.name)
    report.figures |= _figures(stored, tasks, people, ledger, mayhem)
    report.figures |= _long_run_figures(stored, tasks, bank, model)
    report.figures["seconds"] = round(time.monotonic() - began)
    return report


def _deal_without_redis(site, people, mayhem, seconds, report):
    """Deals a round of faults. Redis stays down until every run that has been started by then has ended."""
    until(lambda: people.started)
    with mayhem.without_redis():
        began, earlier = time.monotonic(), set(people.started)
        mayhem.deal(1, pause=0.4 * seconds / len(mayhem.faults))
        runs, give_up_at = {*people.started, *people.long_runs}, time.monotonic() + _RECOVERY_SECONDS
        while (unfinished := runs - _ended(site)) and time.monotonic() < give_up_at:
            time.sleep(0.5)
        for run in unfinished:
            report.violations["a run did not end while Redis was down"].append(run)
        time.sleep(max(0, began + seconds - time.monotonic()))
        served = len((set(people.started) - earlier) & _ended(site))
        report.figures["seconds without Redis"] = round(time.monotonic() - began)
        report.figures["runs that began and ended in that time"] = served


def _ended(site):
    return {str(run) for (run,) in sql(site, "SELECT id FROM engine_run WHERE finished_at IS NOT NULL")}


def _stop_workers_in_payouts(people, mayhem, ledger, rounds):
    """With no other fault about: a kill or a lost lease may rightly leave a doubt about a call never made."""
    for _ in range(rounds):
        mayhem.await_restarts()
        if run := people.start_payout():
            mayhem.stop_a_worker(ledger.of(run, "charge begun")[0]["pid"])
            mayhem.dealt["stop a worker"] += 1
    mayhem.await_restarts()


def _await_rest(site, *jobs):
    """Gives up only once no run has ended for a long time, so that a slow machine is no violation."""
    ended, progressed_at = set(), time.monotonic()
    while not (all(job.done() for job in jobs) and _at_rest(site)):
        with suppress(psycopg.OperationalError):
            if newly_ended := _ended(site) - ended:
                ended, progressed_at = ended | newly_ended, time.monotonic()
        if time.monotonic() > progressed_at + _RECOVERY_SECONDS:
            return
        time.sleep(0.5)


def _at_rest(site):
    """A cancelled run can still have a call under way, or a doubt, which its status does not show."""
    busy = """SELECT 1 FROM engine_run WHERE due_at IS NOT NULL
        UNION ALL SELECT 1 FROM engine_eventwait
        UNION ALL SELECT 1 FROM engine_step WHERE status = 'waiting' LIMIT 1"""
    with suppress(httpx.HTTPError, psycopg.OperationalError):
        return not sql(site, busy) and site.api().get("/runs", params={"limit": 1}).is_success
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
    late = [seconds for run in runs for seconds in begun_after_cancel(run, people.cancels, ledger)]
    steps = ("prepare", "aside", "judge", "notify")
    return {
        "faults": _counted(mayhem.dealt),
        "runs acknowledged": len(people.started) + len(people.payouts) + len(people.long_runs),
        "runs stored": _counted(Counter(run["status"] for run in runs.values())),
        "runs rejected by a reviewer": sum(
            (run["error"] or {}).get("kind") == "rejected" for run in runs.values()
        ),
        "cancels acknowledged": sum(map(bool, people.cancels.values())),
        "`once` calls begun after one": f"{len(late)} (at most {max(late, default=0):.3f} s after)",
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


def _long_run_figures(runs, tasks, bank, model):
    loops, agents = (
        [run for run in runs.values() if run["flow"] == flow] for flow in ("instalments", "agent")
    )
    steps = [(name, step) for run in loops for name, step in run.get("steps", {}).items()]
    taken = sum(name.endswith(".confirmed") and step["status"] == "succeeded" for name, step in steps)
    approvals = Counter(
        task["decision"]["action"] for task in _decided(tasks) if task["reason"] == "approval"
    )
    drafts = Counter(task["decision"]["action"] for task in _decided(tasks) if task["node"] == "support")
    requests = Counter((prompt, each.turn) for prompt, asked in model.asked.items() for each in asked)
    return {
        "runs of the loop": _counted(Counter(run["status"] for run in loops)),
        "runs of the agent": _counted(Counter(run["status"] for run in agents)),
        "events posted": f"{bank.posts['events']} (and {bank.posts['repeats']} repeats), taken {taken} times",
        "approvals": _counted(approvals),
        "agents' answers sent back": drafts["retry"],
        "model requests": f"{requests.total()} ({requests.total() - len(requests)} cut off and repeated)",
    }


def _decided(tasks):
    return [task for task in tasks.values() if task["decision"]]


def _counted(counter):
    return ", ".join(f"{name}: {times}" for name, times in sorted(counter.items()))

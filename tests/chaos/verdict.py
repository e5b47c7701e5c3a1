"""Compares what the product says with what was acknowledged, and with what the tools really did."""

import math
from collections import Counter, defaultdict

from tests.chaos.agents import agent_faults
from tests.chaos.instalments import instalment_faults

CANCEL_SECONDS = 2
"""The documented bound: a call that was already starting may begin so long after its run's cancel."""
_STAMPS = {"prepare": "prepared", "aside": "aside", "judge": "judged", "notify": "notified"}


def violations(runs, tasks, people, ledger, model, only_stopped):
    """Yields the kind of each broken promise, and an example.

    `only_stopped` are the runs whose workers met no fault but SIGTERM.
    """
    by_run = defaultdict(list)
    for task in tasks.values():
        by_run[task["run"]].append(task)
    for run_id in {*people.started, *people.payouts, *people.long_runs} - runs.keys():
        yield "an acknowledged run is lost", run_id
    for number, times in Counter(
        run["input"]["n"] for run in runs.values() if run["flow"] != "payouts"
    ).items():
        if times > 1:
            yield "one start made two runs", f"input {number}"
    for run in runs.values():
        given, its_tasks = people.started.get(run["id"], run["input"]), by_run[run["id"]]
        kinds = [
            *_ending_faults(run, people.cancels, ledger),
            *_once_faults(run, its_tasks, people.marks, ledger, only_stopped=run["id"] in only_stopped),
            *_approval_faults(run, its_tasks, people, ledger),
        ]
        match run["flow"]:
            case "chaos":
                kinds += _run_faults(run, given, its_tasks, people.shown, ledger)
            case "payouts":
                kinds += _payout_faults(run, ledger)
            case "instalments":
                kinds += instalment_faults(run, its_tasks, ledger)
            case "agent":
                kinds += agent_faults(run, its_tasks, model.asked[given["n"]], ledger)
        for kind in dict.fromkeys(kinds):
            yield kind, f"run {run['id']} ({run['status']}, error {run['error']})"[:300]
    for task_id, acknowledged in people.decisions.items():
        stored = tasks.get(task_id, {}).get("decision") or {}
        if len(acknowledged) > 1:
            yield "two decisions on one task were acknowledged", f"task {task_id}"
        elif any(stored.get(field) != value for field, value in acknowledged[0].items()):
            yield "an acknowledged decision is lost", f"task {task_id}"
    for complaint in people.complaints:
        yield "a request failed for no good reason", complaint


def begun_after_cancel(run_id, cancels, ledger):
    """For each `once` call that began after the run's cancel was acknowledged, how many seconds after."""
    acknowledged = cancels.get(run_id) or math.inf
    return [
        call["at"] - acknowledged for call in ledger.of(run_id, "charge begun") if call["at"] > acknowledged
    ]


def _ending_faults(run, cancels, ledger):
    if run["status"] not in ("succeeded", "failed", "cancelled"):
        yield "a run did not end"
    elif run["status"] == "cancelled" and run["id"] not in cancels:
        yield "a run was cancelled unasked"
    elif run["status"] != "cancelled" and cancels.get(run["id"]):
        yield "an acknowledged cancel is lost"
    if any(late > CANCEL_SECONDS for late in begun_after_cancel(run["id"], cancels, ledger)):
        yield "a `once` call began after its run was cancelled"


def _once_faults(run, tasks, marks, ledger, *, only_stopped):
    doubts = [task for task in tasks if task["reason"] == "unknown_outcome"]
    if any(task["status"] != "decided" or task["decision"]["comment"] not in marks for task in doubts):
        yield "a doubt was left open, or closed without a person"
    begun = Counter(call["step"] for call in ledger.of(run["id"], "charge begun"))
    doubted = Counter(task["node"] for task in doubts)
    retried = Counter(task["node"] for task in doubts if _action(task) == "retry")
    charged = Counter(charge["step"] for charge in ledger.of(run["id"], "charged"))
    if any(times > 1 for times in charged.values()):
        yield "a `once` effect happened twice"
    if any(times > 1 + retried[step] for step, times in begun.items()):
        yield "a `once` tool was called again with nobody's leave"
    # Each `retry` leads to a call, so a step with no more calls than that had none before its doubt.
    if only_stopped and any(begun[step] <= retried[step] for step in doubted):
        yield "a clean stop left a doubt about a call that was never made"
    if run["status"] == "cancelled":
        if any(run["steps"][step]["status"] != "succeeded" for step in charged):
            yield "a cancelled run has no record of a `once` effect"
        if begun.keys() - charged.keys() - doubted.keys():
            yield "a `once` call was cut short, and nobody was asked"


def _approval_faults(run, tasks, people, ledger):
    approvals = [task for task in tasks if task["reason"] == "approval"]
    if len({task["node"] for task in approvals}) < len(approvals):
        yield "a review was skipped, or asked for twice"
    for task in approvals:
        calls = ledger.of(run["id"], "charge begun", task["node"])
        if _action(task) not in ("accept", "edit"):
            if calls:
                yield "a call was made without its approval"
            continue
        approved = task["decision"]["input"] or people.shown[task["id"]]["input"]
        if any(call["at"] < people.marks[task["decision"]["comment"]] for call in calls):
            yield "a call was made without its approval"
        if any(call["input"] != approved for call in calls):
            yield "a call was made with an input other than the approved one"
        if run["status"] == "succeeded" and not ledger.of(run["id"], "charged", task["node"]):
            yield "a decision did not take effect"


def _payout_faults(run, ledger):
    if run["status"] == "failed":
        yield "a run failed"
    elif run["status"] == "succeeded":
        receipts = sorted(item["receipt"] for item in run["output"]["pay"]["items"])
        charges = sorted(charge["receipt"] for charge in ledger.of(run["id"], "charged"))
        if receipts != charges or len(receipts) != len(run["input"]["payees"]):
            yield "a run has the wrong output"


def _run_faults(run, given, tasks, shown, ledger):
    reviews = [task for task in tasks if task["node"] == "judge"]
    doubts = [task for task in tasks if task["reason"] == "unknown_outcome"]
    begun = ledger.of(run["id"], "charge begun")
    for step in _STAMPS:
        calls = ledger.of(run["id"], step)
        if any(call["input"] != calls[0]["input"] for call in calls):
            yield "a step's result changed after its dependents had read it"
        elif len({call["idempotency_key"] for call in calls}) > 1:
            yield "a step was repeated with another idempotency key"
    if run["status"] not in ("succeeded", "failed"):
        return
    if any(task["status"] != "decided" for task in tasks):
        yield "a task was left open, or closed undecided"
    if len(reviews) != (given["confidence"] < 0.5) or len(reviews) + len(doubts) != len(tasks):
        yield "a review was skipped, or asked for twice"
    elif reviews and _action(reviews[0]) == "reject":
        if run["status"] != "failed" or run["error"]["kind"] != "rejected" or begun:
            yield "a rejection did not stop its run"
    elif run["status"] != "succeeded":
        yield "a run failed"
    else:
        yield from _output_faults(run, given, reviews and shown[reviews[0]["id"]], reviews, ledger)


def _output_faults(run, given, seen, reviews, ledger):
    output = run["output"]
    stamps = {step: [call["stamp"] for call in ledger.of(run["id"], step)] for step in _STAMPS}
    if reviews and reviews[0]["decision"]:
        decided = (reviews[0]["decision"]["output"] or seen["output"])["stamp"]
        stamps["judge"] = [decided]
        if output["judged"] != decided:
            yield "a decision did not take effect"
    read = {
        "aside": {"prepared": output["prepared"]},
        "judge": {"prepared": output["prepared"]},
        "charge begun": {"judged": output["judged"]},
        "notify": {"receipt": output["receipt"], "aside": output["aside"]},
    }
    if (
        output["n"] != given["n"]
        or any(output[field] not in stamps[step] for step, field in _STAMPS.items())
        or output["receipt"] not in [charge["receipt"] for charge in ledger.of(run["id"], "charged")]
        or any(not read[key].items() <= c["input"].items() for key in read for c in ledger.of(run["id"], key))
    ):
        yield "a run has the wrong output"


def _action(task):
    return task["decision"] and task["decision"]["action"]

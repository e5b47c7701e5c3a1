"""Compares what the product says with what was acknowledged, and with what the tools really did."""

from collections import Counter, defaultdict

_STAMPS = {"prepare": "prepared", "aside": "aside", "judge": "judged", "notify": "notified"}


def violations(runs, tasks, people, ledger):
    """Yields the kind of each broken promise, and an example."""
    by_run = defaultdict(list)
    for task in tasks.values():
        by_run[task["run"]].append(task)
    for run_id in people.started.keys() - runs.keys():
        yield "an acknowledged run is lost", run_id
    for number, times in Counter(run["input"]["n"] for run in runs.values()).items():
        if times > 1:
            yield "one start made two runs", f"input {number}"
    for run in runs.values():
        given = people.started.get(run["id"], run["input"])
        for kind in _run_faults(run, given, by_run[run["id"]], people.shown, ledger):
            yield kind, f"run {run['id']} ({run['status']}, error {run['error']})"[:300]
    for task_id, acknowledged in people.decisions.items():
        stored = tasks.get(task_id, {}).get("decision") or {}
        if len(acknowledged) > 1:
            yield "two decisions on one task were acknowledged", f"task {task_id}"
        elif any(stored.get(field) != value for field, value in acknowledged[0].items()):
            yield "an acknowledged decision is lost", f"task {task_id}"
    for complaint in people.complaints:
        yield "a request failed for no good reason", complaint


def _run_faults(run, given, tasks, shown, ledger):
    reviews = [task for task in tasks if task["node"] == "judge"]
    doubts = [task for task in tasks if task["reason"] == "unknown_outcome"]
    begun, charges = ledger.of(run["id"], "charge begun"), ledger.of(run["id"], "charged")
    if len(charges) > 1:
        yield "a `once` effect happened twice"
    if len(begun) > 1 + sum(_action(task) == "retry" for task in doubts):
        yield "a `once` tool was called again with nobody's leave"
    for step in _STAMPS:
        calls = ledger.of(run["id"], step)
        if any(call["input"] != calls[0]["input"] for call in calls):
            yield "a step's result changed after its dependents had read it"
        elif len({call["idempotency_key"] for call in calls}) > 1:
            yield "a step was repeated with another idempotency key"
    if run["status"] not in ("succeeded", "failed"):
        yield "a run did not end"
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

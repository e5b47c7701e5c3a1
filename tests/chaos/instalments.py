"""A loop whose every round pays once and then waits for an event, and the bank that posts those events."""

import heapq
import random
import time
from collections import Counter
from itertools import count

INSTALMENT = """
name: instalment
nodes:
  pay:
    tool: chaos_charge
    input: {amount: 100, previous: "{{ input.previous }}"}
    review: {before: "{{ input.needs_approval }}", editable: [amount], on_error: false}
  confirmed:
    tool: event
    needs: [pay]
    config: {name: confirmed}
    input: {key: "{{ input.account }}"}
output: {receipt: "{{ pay.receipt }}"}
"""
INSTALMENTS = """
name: instalments
nodes:
  instalment:
    flow: instalment
    input: {account: "{{ input.account }}", needs_approval: "{{ input.needs_approval }}", previous: none}
    loop: {until: "{{ index == 2 }}", next: {previous: "{{ output.receipt }}"}, max: 3}
  silence:
    tool: event
    config: {name: complaint, seconds: 1}
    input: {key: "{{ input.account }}"}
    fallback: {output: {data: none}}
output: {receipt: "{{ instalment.receipt }}"}
"""
ROUNDS = 3
RUNS_AN_ACCOUNT = 3


class Bank:
    """Starts several runs for each account, and posts the account's events, which all of those runs await.

    The events are numbered. Number -1 comes before the runs, and the last is one more than they need.
    """

    def __init__(self, people, seed):
        self._people, self._rng = people, random.Random(f"{seed} bank")
        self.posts = Counter()

    def work(self, accounts, seconds):
        began = time.monotonic()
        agenda = [(began + seconds * account / accounts, account, -1) for account in range(accounts)]
        with self._people.client("operator") as api:
            while agenda and not self._people.done.wait(agenda[0][0] - time.monotonic()):
                _, account, number = heapq.heappop(agenda)
                self._post(api, account, number)
                if number == -1:
                    self._start_runs(api, account)
                if number < ROUNDS:  # Some come before their waits, and some after.
                    due = time.monotonic() + self._rng.choice([0, 0.3, 1, 3])
                    heapq.heappush(agenda, (due, account, number + 1))

    def _start_runs(self, api, account):
        for place in range(RUNS_AN_ACCOUNT):
            given = {"n": f"{account}-{place}", "account": account, "needs_approval": place == 0}
            self._people.start_run(api, "instalments", given)

    def _post(self, api, account, number):
        """Sends the event until it is answered, and then, at times, once more."""
        data = {"account": account, "number": number}
        body = {"name": "confirmed", "key": account, "data": data, "id": f"{account} {number}"}
        for sent in count():
            if self._people.done.is_set():
                return
            if self._people.send(api, "POST", "/events", json=body) and self._rng.random() < 0.7:
                self.posts.update(events=1, repeats=sent)
                return


def instalment_faults(run, tasks, ledger):
    """`run` has its steps."""
    steps, previous = run["steps"], "none"
    for index in range(ROUNDS):
        pay, confirmed = (f"instalment[{index}].{node}" for node in ("pay", "confirmed"))
        calls = ledger.of(run["id"], "charge begun", pay)
        if any(call["input"]["previous"] != previous for call in calls):
            yield "a round did not follow from the round before it"
        approvals = [task for task in tasks if (task["node"], task["reason"]) == (pay, "approval")]
        if calls and run["input"]["needs_approval"] and not approvals:
            yield "a call was made without its approval"
        receipts = [charge["receipt"] for charge in ledger.of(run["id"], "charged", pay)]
        previous = receipts[0] if receipts else None
        taken = steps.get(confirmed, {}).get("output")
        is_due = taken or run["status"] == "succeeded"
        if is_due and taken != {"data": {"account": run["input"]["account"], "number": index}}:
            yield "an event was lost, taken twice, or taken by the wrong step"
    if steps.get("silence", {}).get("output") not in (None, {"data": "none"}):
        yield "an event was lost, taken twice, or taken by the wrong step"

    is_rejected = any(task["decision"] and task["decision"]["action"] == "reject" for task in tasks)
    if run["status"] == "succeeded":
        if is_rejected:
            yield "a rejection did not stop its run"
        if run["output"] != {"receipt": previous} or len(ledger.of(run["id"], "charged")) != ROUNDS:
            yield "a run has the wrong output"
    elif run["status"] == "failed" and not (is_rejected and run["error"]["kind"] == "rejected"):
        yield "a run failed"

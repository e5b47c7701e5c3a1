"""Callers who start and cancel runs, and reviewers who decide, over HTTP. They note what was acknowledged."""

import random
import threading
import time
from collections import Counter, defaultdict
from itertools import count

import httpx

from tests.support.api import Api

_BULK = 20
_PAYEES = 60


class People:
    def __init__(self, site, ledger, mayhem, seed):
        self._site, self._ledger, self._mayhem, self._seed = site, ledger, mayhem, seed
        self.done = threading.Event()
        self.started = {}
        """The input of each acknowledged run, by id."""
        self.payouts = []
        """The ids of the acknowledged runs of the flow `payouts`."""
        self.long_runs = []
        """The ids of the acknowledged runs of the loop and of the agent."""
        self.cancels = {}
        """For each run that a cancel was sent for: when it was acknowledged, or None."""
        self.marks = {}
        """When each decision was sent, by its comment."""
        self.decisions = defaultdict(list)
        """The acknowledged decisions, by task id."""
        self.shown = {}
        """Each task, as a reviewer first saw it."""
        self.counts, self.complaints = Counter(), []
        self._first_seen = {}

    def start_runs(self, total, seconds):
        """Half go one by one, and are sent again with their key until answered. Half go in bulk."""
        rng, numbers, began = random.Random(self._seed), count(), time.monotonic()

        def new_input():
            confidence = 0.1 if rng.random() < 0.3 else 0.9
            return {"n": next(numbers), "confidence": confidence, "seconds": rng.choice([0, 0.05, 0.2, 0.5])}

        with self.client("operator") as api:
            for turn in count(1):
                due = began + seconds * len(self.started) / total
                if len(self.started) >= total or self.done.wait(due - time.monotonic()):
                    return
                if turn % (_BULK + 1) == 0:
                    inputs = [new_input() for _ in range(min(_BULK, total - len(self.started)))]
                    if answer := self.send(api, "POST", "/flows/chaos/runs/bulk", json={"inputs": inputs}):
                        self.started.update(zip(answer["ids"], inputs, strict=True))
                    continue
                given, answer = new_input(), None
                while not answer and not self.done.is_set():
                    body = {"input": given, "idempotency_key": str(given["n"])}
                    if answer := self.send(api, "POST", "/flows/chaos/runs", json=body):
                        self.started[answer["id"]] = given

    def start_run(self, api, flow, given):
        """Sends it again with its key until it is answered."""
        body = {"input": given, "idempotency_key": given["n"]}
        while not self.done.is_set():
            if answer := self.send(api, "POST", f"/flows/{flow}/runs", json=body):
                self.long_runs.append(answer["id"])
                return

    def cancel_runs(self, payouts, seconds):
        """Starts so many payouts, and cancels most of them half-way. Also cancels some of the newest runs."""
        rng = random.Random(f"{self._seed} cancels")
        for _ in range(payouts):
            due = time.monotonic() + seconds / payouts
            if (run := self.start_payout()) and rng.random() < 0.75:
                self.done.wait(rng.uniform(0, 1))
                self.cancel(run)
            newest = list(self.started)[-20:]
            for run in rng.sample(newest, min(len(newest), 5)):
                self.cancel(run)
            if newest := self.long_runs[-10:]:
                self.cancel(rng.choice(newest))
            if self.done.wait(due - time.monotonic()):
                return

    def start_payout(self):
        """Returns the run's id once its first call has begun, or None if the check ends first."""
        body = {"input": {"payees": list(range(_PAYEES))}, "idempotency_key": str(len(self.payouts))}
        with self.client("operator") as api:
            while not (answer := self.send(api, "POST", "/flows/payouts/runs", json=body)):
                if self.done.is_set():
                    return None
        self.payouts.append(answer["id"])
        while not self.done.wait(0.05):
            self._ledger.catch_up()
            if self._ledger.of(answer["id"], "charge begun"):
                return answer["id"]
        return None

    def cancel(self, run):
        if run not in self.cancels:
            self.cancels[run] = None
            with self.client("operator") as api:
                if self.send(api, "POST", f"/runs/{run}/cancel"):
                    self.cancels[run] = time.time()

    def review(self, user):
        """Reviewers share one list and claim nothing, so they race."""
        rng = random.Random(f"{self._seed} {user}")
        with self.client(user) as api:
            while not self.done.wait(0.3):
                page = self.send(api, "GET", "/tasks", params={"limit": 200})
                tasks = page["items"] if page else []
                for task in rng.sample(tasks, min(len(tasks), 15)):
                    self.shown.setdefault(task["id"], task)
                    mark = f"{user}-{rng.getrandbits(48):x}"
                    if body := self._decision(task, rng, mark):
                        body["comment"] = mark
                        self.marks[mark] = time.time()
                        if self.send(api, "POST", f"/tasks/{task['id']}/decision", json=body):
                            self.decisions[task["id"]].append(body)

    def _decision(self, task, rng, mark):
        if task["reason"] == "approval":
            action = rng.choices(["accept", "edit", "reject"], [5, 4, 1])[0]
            lowered = task["input"] | {"amount": rng.uniform(1, 80)}
            return {"action": action} | ({"input": lowered} if action == "edit" else {})
        if task["node"] == "support":
            return {"action": rng.choices(["accept", "retry"], [3, 2])[0]}
        if task["reason"] != "unknown_outcome":
            action = rng.choices(["accept", "edit", "reject"], [5, 4, 1])[0]
            return {"action": action} | ({"output": {"stamp": mark}} if action == "edit" else {})
        # As a person must: look at what really happened, and retry only a call that can no longer land.
        age = time.monotonic() - self._first_seen.setdefault(task["id"], time.monotonic())
        self._ledger.catch_up()
        undecided = self._ledger.may_yet_charge(task["run"], task["node"]) or self._mayhem.frozen or age < 1
        self._ledger.catch_up()
        if charges := self._ledger.of(task["run"], "charged", task["node"]):
            return {"action": "edit", "output": {"receipt": charges[0]["receipt"]}}
        return None if undecided else {"action": "retry"}

    def client(self, user):
        return Api(self._site.url, self._site.tokens[user])

    def send(self, api, method, path, **options):
        """The answer, or None if the request was not acknowledged."""
        sent = time.monotonic()
        try:
            response = api.request(method, path, **options)
        except httpx.TransportError:
            self.counts["unanswered"] += 1
            time.sleep(0.2)
            return None
        if response.is_success:
            return response.json()
        if response.status_code == 409 and path.endswith(("/decision", "/cancel")):
            self.counts["lost races"] += 1
        elif response.is_server_error and sent < self._mayhem.database_back_at:
            self.counts["refused"] += 1
            time.sleep(0.2)
        else:
            self.complaints.append(f"{method} {path}: {response.status_code} {response.text[:200]}")
            time.sleep(0.2)
        return None

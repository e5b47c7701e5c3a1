"""Which runs a batch takes next."""

import time
from collections import Counter

from django.conf import settings

from engine.runtime import leases
from engine.transitions.leases import AT_ONCE, DueFlow, RunRange, due_flows, lease_runs
from engine.transitions.records import RunRecord

_POLL_SECONDS = 0.25
_AT_A_TIME = 250
"""Small enough that workers share a backlog, and that the tools have work during a commit."""
_RESERVE = 20
"""The runs that each flow may have in a worker however full it is, and again as many that people moved."""


class Intake:
    """Shares a worker's room among the flows that have due runs, so that no backlog starves the others."""

    def __init__(self, only: RunRange | None = None) -> None:
        self._only = only
        self.token = leases.new_token()
        self.held: Counter[int] = Counter()
        """By flow."""
        self.next_look = 0.0
        self._backlog = False
        self._flows: list[DueFlow] = []
        self._flows_until = 0.0
        """While it works off a backlog and hears of nothing else, it need not ask which flows are due."""

    def look_by(self, moment: float) -> None:
        self.next_look, self._flows_until = min(self.next_look, moment), 0

    def freed(self, flow_id: int) -> None:
        self.held[flow_id] -= 1
        if self._backlog and self.held.total() <= settings.TOOLSNODE_WORKER_RUNS * 0.9:
            self.next_look = 0

    def lease(self, *, saturated: bool) -> list[RunRecord]:
        """`saturated` says that calls are already queueing here: a backlog is better left to others."""
        now = time.time()
        if now >= self._flows_until:
            self._flows, self._flows_until = due_flows(self._only), now + _POLL_SECONDS / 2
        flows = self._flows
        due = [flow for flow in flows if flow.due_at <= now]
        self.next_look = min([now + _POLL_SECONDS, *(flow.due_at for flow in flows if flow.due_at > now)])
        self._backlog = False
        capacity = settings.TOOLSNODE_WORKER_RUNS
        reserve = min(_RESERVE, capacity)
        room = 0 if saturated else capacity - self.held.total()
        records: list[RunRecord] = []
        for flow in due:
            most, due_by = max(min(room, _AT_A_TIME) // len(due), reserve - self.held[flow.id]), now
            if most <= 0 and flow.due_at == AT_ONCE:
                most, due_by = capacity + reserve - self.held[flow.id], AT_ONCE
            if most <= 0:
                self._backlog = True
                continue
            until = now + settings.TOOLSNODE_LEASE_SECONDS
            leased = lease_runs(
                flow.id,
                due_by=due_by,
                most=min(most, _AT_A_TIME),
                token=self.token,
                until=until,
                requirement=flow.requirement,
                only=self._only,
            )
            if len(leased) == min(most, _AT_A_TIME):
                self.next_look = 0
            records += leased
        if self.next_look:
            self._flows_until = 0
        return records

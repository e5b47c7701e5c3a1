"""Decides which runs a batch leases next."""

import re
from collections import Counter
from collections.abc import Callable, Set

from django.conf import settings
from django.db import connection

from engine.runtime import clock, leases, live
from engine.sql.leases import RunRange
from engine.sql.reads import Row
from engine.transitions.leases import AT_ONCE, DueFlow, due_and_paused_flows, lease_and_load, lease_runs
from engine.transitions.records import RunRecord

_POLL_SECONDS = 0.25
_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RUNS_PER_QUERY = 250
"""The most runs leased per query.

It is small, so that workers share a backlog and tools have work during a commit.
"""
_RESERVE = 20
"""How many runs of each flow a worker accepts even when it is full.

Runs that a person has just acted on may exceed the worker's capacity by the same number.
"""


class Intake:
    """Shares a worker's capacity among the flows with due runs, so that no backlog starves other flows."""

    def __init__(self, only: RunRange | None = None) -> None:
        self._only = only
        self.token = leases.new_token()
        self.leased_by_flow: Counter[int] = Counter()
        """How many runs this batch has leased, by flow id."""
        self.next_poll = 0.0
        self._backlog = False
        self._named: str | None = None
        self._has_unannounced_lease = False
        self._leases_by_name = only is None and connection.vendor == "postgresql"
        self._flows: list[DueFlow] = []
        self._flows_until = 0.0
        """Until this time the list of due flows is reused, which saves queries during a backlog.

        A wake-up resets it.
        """
        self.paused: frozenset[str] = frozenset()
        """The names of the flows that were paused at `flows_read_at`, or a moment later."""
        self.flows_read_at = 0.0
        self._paused_ids: list[int] = []

    def read_flows(self) -> None:
        now = clock.now()
        self._flows, paused = due_and_paused_flows(self._only)
        self.paused, self._paused_ids = frozenset(paused.values()), list(paused)
        self.flows_read_at, self._flows_until = now, now + _POLL_SECONDS / 2

    def poll_by(self, moment: float) -> None:
        self.next_poll, self._flows_until = min(self.next_poll, moment), 0

    def wake(self, run_id: str) -> None:
        """Takes a wake-up, which names a run or is empty. Several runs are leased sooner by one search."""
        if _RUN_ID.fullmatch(run_id) and self._named in (None, run_id) and self._leases_by_name:
            self._named = run_id
        else:
            self.poll_by(0)

    def lease_named(self, *, saturated: Callable[[], bool]) -> tuple[RunRecord, list[Row]] | None:
        """Leases and loads the run that a wake-up has named, unless a search must decide what to lease."""
        run_id, self._named = self._named, None
        if run_id is None:
            return None
        if saturated() or self._backlog or self.leased_by_flow.total() >= settings.TOOLSNODE_WORKER_RUNS:
            self.poll_by(0)
        if self.next_poll == 0:
            return None
        found = lease_and_load(run_id, token=self.token, until=leases.expiry(), except_flows=self._paused_ids)
        self._has_unannounced_lease |= found is not None
        return found

    def note_released(self, flow_id: int) -> None:
        self.leased_by_flow[flow_id] -= 1
        if self._backlog and self.leased_by_flow.total() <= settings.TOOLSNODE_WORKER_RUNS * 0.9:
            self.next_poll = 0

    def lease(self, *, saturated: bool, without_memory: Set[int] = frozenset()) -> list[RunRecord]:
        """Leases due runs.

        `saturated` means that calls are already queueing here, so a backlog is left to other workers.
        So is the backlog of each flow in `without_memory`, whose runs already wait here for memory.
        """
        if self._has_unannounced_lease:
            self._has_unannounced_lease = False
            live.announce(live.RUNS)
        now = clock.now()
        if now >= self._flows_until:
            self.read_flows()
        flows = self._flows
        due = [flow for flow in flows if flow.due_at <= now]
        self.next_poll = min([now + _POLL_SECONDS, *(flow.due_at for flow in flows if flow.due_at > now)])
        self._backlog = False
        capacity = settings.TOOLSNODE_WORKER_RUNS
        reserve = min(_RESERVE, capacity)
        room = 0 if saturated else capacity - self.leased_by_flow.total()
        records: list[RunRecord] = []
        for flow in due:
            share = 0 if flow.id in without_memory else min(room, _RUNS_PER_QUERY) // len(due)
            most = max(share, reserve - self.leased_by_flow[flow.id])
            due_by = now
            if most <= 0 and flow.due_at == AT_ONCE:
                most, due_by = capacity + reserve - self.leased_by_flow[flow.id], AT_ONCE
            if most <= 0:
                self._backlog = True
                continue
            until = now + settings.TOOLSNODE_LEASE_SECONDS
            leased = lease_runs(
                flow.id,
                due_by=due_by,
                most=min(most, _RUNS_PER_QUERY),
                token=self.token,
                until=until,
                requirement=flow.requirement,
                only=self._only,
            )
            if len(leased) == min(most, _RUNS_PER_QUERY):
                self.next_poll = 0
            records += leased
        if self.next_poll:
            self._flows_until = 0
        return records

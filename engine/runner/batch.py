"""The batch: it leases due runs, drives them, and commits all that arrives together as one transaction.

This thread schedules and talks to the database. Tools run on other threads, so none can keep it from
renewing its leases.
"""

import heapq
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from queue import Empty, SimpleQueue

from django.conf import settings
from django.db import DataError, IntegrityError, connection
from django.db import Error as DatabaseError

from engine.core.definition.plan import ToolUse
from engine.core.scheduling.outcomes import Interrupted
from engine.core.states import Effect
from engine.flows.requirements import AvailableTools, lack_of_definition
from engine.restores.detection import notice_restore
from engine.runner.executor import WATCH_SECONDS, Executor
from engine.runner.intake import Intake
from engine.runner.isolation import Isolation
from engine.runner.leased_run import LeasedRun
from engine.runner.tool_loop import Execution, Results
from engine.runtime import wakeups
from engine.runtime.permits import PERMIT_SECONDS, StartPermit
from engine.transitions.commits import Commit, commit_runs
from engine.transitions.leases import RunRange, check_leases, fail_unusable_run
from engine.transitions.leaving import leave_untouched
from engine.transitions.records import RunRecord, read_runs, read_steps

LINGER_SECONDS = 1.0
"""Runs come in bursts, and starting a batch costs more than a short run."""
_SHOW_RUNNING_SECONDS = 0.1
_SHOW_RUNNING_WHEN_BUSY_SECONDS = 0.3
"""Starting steps comes before showing them."""
_RUNS_A_COMMIT = 250
"""Few enough that the tools work on one lot of runs while the database writes the next."""
_CHECK_SECONDS = 1.0
_REFUSED_SECONDS = 1.0
_SUSPECT_AFTER_CRASHES = 2
_log = logging.getLogger("toolsnode.runner")


class RunnerContext:
    """What outlasts one batch: the tools' event loop, and the word to stop."""

    def __init__(self) -> None:
        self.linger = 0.0
        """For how many seconds a batch with no runs waits for more."""
        self.only: RunRange | None = None
        """If set, its batches take no other runs."""
        self.executor = Executor()
        self.stopping = threading.Event()

    def close(self) -> None:
        self.stopping.set()
        self.executor.close()


@cache
def process_context() -> RunnerContext:
    return RunnerContext()


def execute_batch(shift: RunnerContext | None = None) -> None:
    """Runs what is due until none is left. Safe on any number of workers, at any time."""
    batch = _Batch(shift or process_context())
    wakeups.listeners.append(batch.events.put)
    try:
        batch.run()
    finally:
        wakeups.listeners.remove(batch.events.put)


class _Batch:
    def __init__(self, shift: RunnerContext) -> None:
        self.events: SimpleQueue[Results | StartPermit | str] = SimpleQueue()
        self._shift, self._executor = shift, shift.executor
        self._quarantine = Isolation(self.events.put)
        self._intake = Intake(shift.only)
        self._available = AvailableTools()
        self._holds: dict[str, LeasedRun] = {}
        self._moved: dict[str, LeasedRun] = {}
        self._outdated: set[str] = set()
        """Runs to read again: someone else wrote them, or a write of ours may or may not have landed."""
        self._refused: set[str] = set()
        """Outdated runs whose values the database would not store. They wait before they try again."""
        self._timers: list[tuple[float, str]] = []
        self._launched: deque[tuple[float, list[Execution]]] = deque()
        self._next_watch = self._next_check = self._next_renewal = 0.0
        self._idle_since = time.time()
        self._stop_by: float | None = None

    def run(self) -> None:
        reconnected = False
        while True:
            try:
                if reconnected:  # It may be to a replica, which has forgotten calls.
                    notice_restore()
                    reconnected = False
                self._take_events()
                self._keep_time(time.time())
                self._read_outdated()
                self._take_runs()
                self._advance()
            except DatabaseError as error:
                _log.warning("The database failed; trying again: %s", str(error).strip())
                self._outdated.update(self._holds)
                connection.close()
                reconnected = True
                if self._stop_by and time.time() > self._stop_by:
                    return
                time.sleep(0.2)
            if self._finished():
                return

    def _finished(self) -> bool:
        now = time.time()
        if self._holds:
            self._idle_since = now
            return False
        more_soon = self._intake.next_look <= now
        return self._shift.stopping.is_set() or (
            not more_soon and now >= self._idle_since + self._shift.linger
        )

    def _take_events(self) -> None:
        wake_at = min(self._next_watch, self._timers[0][0]) if self._timers else self._next_watch
        if self._stop_by is None:
            wake_at = min(wake_at, self._intake.next_look)
        wait = 0 if self._moved or self._outdated else max(wake_at - time.time(), 0)
        with suppress(Empty):
            event = self.events.get(timeout=wait)
            while True:
                if isinstance(event, list):
                    self._take_results(event)
                elif isinstance(event, StartPermit):
                    if hold := self._holds.get(event.call.run_id):
                        hold.asking.append(event)
                        self._touch(hold.record.id)
                elif event in self._holds:
                    self._outdated.add(event)
                else:
                    self._intake.look_by(0)
                event = self.events.get_nowait()

    def _take_results(self, results: Results) -> None:
        now = time.time()
        for execution, outcome in results:
            if hold := self._holds.get(execution.call.run_id):
                try:
                    if hold.take(execution, outcome, now):
                        self._moved[hold.record.id] = hold
                except Exception:
                    self._outdated.add(hold.record.id)  # Applying it again will tell what is wrong.

    def _keep_time(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            self._touch(heapq.heappop(self._timers)[1])
        if now < self._next_watch:
            return
        self._next_watch = now + WATCH_SECONDS
        self._executor.watch()
        busy = self._moved or self._intake.next_look == 0
        launched_by = now - (_SHOW_RUNNING_WHEN_BUSY_SECONDS if busy else _SHOW_RUNNING_SECONDS)
        while self._launched and self._launched[0][0] <= launched_by:
            for execution in self._launched.popleft()[1]:
                if (hold := self._holds.get(execution.call.run_id)) and hold.show_running(execution):
                    self._moved[hold.record.id] = hold
        if self._shift.stopping.is_set():
            self._wind_down(now)
        if now >= min(self._next_check, self._next_renewal):
            self._keep_leases(now)

    def _wind_down(self, now: float) -> None:
        self._stop_by = self._stop_by or now + settings.TOOLSNODE_GRACE_SECONDS
        for hold in self._holds.values():
            for execution in list(hold.executions.values()):
                if hold.withdraw(execution, now):
                    self._touch(hold.record.id)
        if now >= self._stop_by:
            cut_short = [execution for hold in self._holds.values() for execution in hold.executions.values()]
            self._cancel(cut_short)
            self._take_results([(execution, Interrupted()) for execution in cut_short])

    def _keep_leases(self, now: float) -> None:
        """Renews the leases when that is due, and notices what the doorbell did not bring."""
        seconds, renew = settings.TOOLSNODE_LEASE_SECONDS, now >= self._next_renewal
        if self._holds:
            revisions = check_leases(
                self._holds, self._intake.token, renew_until=now + seconds if renew else None
            )
            self._outdated.update(
                key for key, hold in self._holds.items() if revisions.get(key) != hold.record.revision
            )
        self._next_check = now + _CHECK_SECONDS
        self._available.forget()
        if renew:
            self._next_renewal = now + seconds / 3

    def _read_outdated(self) -> None:
        if not self._outdated:
            return
        ours = {each.id: each for each in read_runs(self._outdated) if each.lease == self._intake.token}
        steps = read_steps(list(ours))
        for run_id in self._outdated & self._holds.keys():
            if run_id not in ours:
                self._let_go(run_id)
                continue
            with self._alone(ours[run_id]):
                self._holds[run_id].rebase(ours[run_id], steps[run_id])
                if run_id in self._refused:
                    heapq.heappush(self._timers, (time.time() + _REFUSED_SECONDS, run_id))
                else:
                    self._touch(run_id)
        self._outdated.clear()
        self._refused.clear()

    def _take_runs(self) -> None:
        if self._shift.stopping.is_set() or time.time() < self._intake.next_look:
            return
        records = self._intake.lease(saturated=self._executor.saturated())
        steps = read_steps([record.id for record in records if record.revision > 1])
        unreadable = []
        for record in records:
            self._let_go(record.id)  # Our own lease on it may be the one that expired.
            with self._alone(record):
                if record.plan.unreadable:
                    unreadable.append((record, lack_of_definition(record)))
                    continue
                self._holds[record.id] = self._moved[record.id] = LeasedRun(record, steps.get(record.id, ()))
                self._intake.held[record.flow_id] += 1
        if unreadable:
            leave_untouched(unreadable)

    def _advance(self) -> None:
        now, calling = time.time(), not self._shift.stopping.is_set()
        moved = {run_id: self._moved.pop(run_id) for run_id in list(islice(self._moved, _RUNS_A_COMMIT))}
        commits, unchanged, ahead = [], [], 0

        def begins_at_once(use: ToolUse, place: int) -> bool:
            return self._executor.begins_at_once(use, ahead + place)

        for hold in moved.values():
            try:
                commit = hold.advance(
                    now, calling=calling, begins_at_once=begins_at_once, may_call=self._available.has
                )
            except Exception as error:
                self._fail(hold.record, error)
            else:
                commits.append(commit) if commit else unchanged.append(hold)
                ahead += len(hold.calls)
        # Calls that are being stored as begun were promised free threads, so no others may start first.
        if not any(moved[commit.record.id].marked for commit in commits):
            self._launch(unchanged, now + PERMIT_SECONDS)
            unchanged = []
        written = self._commit(commits) if commits else set()
        going_on = []
        for commit in commits:
            run_id = commit.record.id
            if run_id not in written:
                self._outdated.add(run_id)
            elif commit.release:
                self._let_go(run_id)
                if commit.due_at is not None:
                    self._intake.look_by(commit.due_at)
            else:
                going_on.append(moved[run_id])
        going_on += unchanged
        if time.time() > now + PERMIT_SECONDS / 2:  # The permits would be old when they were given.
            now = time.time()
            going_on = self._still_as_stored(going_on)
        self._launch(going_on, now + PERMIT_SECONDS)

    def _still_as_stored(self, holds: list[LeasedRun]) -> list[LeasedRun]:
        """Leaves out, to be read again, each run with calls to permit that someone else has written."""
        if permitting := {hold.record.id: hold for hold in holds if hold.marked}:
            revisions = check_leases(permitting, self._intake.token, renew_until=None)
            self._outdated.update(
                key for key, hold in permitting.items() if revisions.get(key) != hold.record.revision
            )
        return [hold for hold in holds if hold.record.id not in self._outdated]

    def _commit(self, commits: list[Commit]) -> set[str]:
        try:
            return commit_runs(commits)
        except Exception as error:
            values_refused = isinstance(error, DataError | IntegrityError)
            if isinstance(error, DatabaseError) and not values_refused:
                raise
            if len(commits) > 1:  # One bad run must not fail its neighbours, or hold them up.
                middle = len(commits) // 2
                return self._commit(commits[:middle]) | self._commit(commits[middle:])
            if values_refused:
                self._retry_later(commits[0].record.id, error)
            else:
                self._fail(commits[0].record, error)
            return set()

    def _retry_later(self, run_id: str, error: Exception) -> None:
        _log.error("The database refused a write of the run %s; trying again: %s", run_id, error)
        self._refused.add(run_id)
        if self._stop_by and time.time() > self._stop_by:
            self._let_go(run_id)

    def _launch(self, holds: list[LeasedRun], permitted_until: float) -> None:
        executions, ask, stopping = [], self.events.put, self._shift.stopping
        for hold in holds:
            self._cancel(hold.unwanted())
            suspect = hold.record.crashes >= _SUSPECT_AFTER_CRASHES
            for call in hold.calls:
                execution = hold.executions[call.step] = Execution(call)
                # A `once` call is not repeated after a crash, so it cannot take down a second worker.
                if suspect and call.use.effect is not Effect.ONCE:
                    self._quarantine.start(execution, hold.record)
                    self._launched.append((call.started_at, [execution]))
                    continue
                good_until = None
                if call.use.effect is Effect.NONE:
                    good_until = math.inf
                elif call in hold.marked:
                    good_until = permitted_until
                execution.permit = StartPermit(call, good_until, ask, stopping)
                executions.append(execution)
            for permit in hold.asking:
                permit.grant(permitted_until)
            hold.calls, hold.outcomes, hold.asking = [], [], []
            if wake_at := hold.scheduler.wake_at:
                heapq.heappush(self._timers, (wake_at, hold.record.id))
        if executions:
            self._executor.start(executions, self.events.put)
            self._launched.append((time.time(), executions))

    def _touch(self, run_id: str) -> None:
        if run_id in self._holds:
            self._moved[run_id] = self._holds[run_id]

    def _cancel(self, executions: list[Execution]) -> None:
        for execution in executions:
            execution.withdraw()
            self._executor.cancel(execution)
            self._quarantine.cancel(execution)

    def _let_go(self, run_id: str) -> None:
        if hold := self._holds.pop(run_id, None):
            self._moved.pop(run_id, None)
            self._intake.freed(hold.record.flow_id)
            hold.scheduler.tree.dismantle()
            for execution in hold.executions.values():
                # A `once` call that has begun is let finish: half of one is worse than all of it.
                if not execution.withdraw() and execution.call.use.effect is not Effect.ONCE:
                    self._cancel([execution])

    @contextmanager
    def _alone(self, record: RunRecord) -> Iterator[None]:
        """Whatever goes wrong inside fails this run, and no other."""
        try:
            yield
        except Exception as error:
            self._fail(record, error)

    def _fail(self, record: RunRecord, error: Exception) -> None:
        if isinstance(error, DatabaseError):  # It says nothing of the run's stored state.
            raise error
        _log.error("The run %s is unusable, and has been failed.", record.id, exc_info=error)
        self._let_go(record.id)
        fail_unusable_run(record, error)

"""A batch leases due runs, executes them, and commits the results that arrive together in one transaction.

The batch's thread only schedules and talks to the database. Tools run on other threads, and it schedules in
short turns, so that no flow can keep it from the others' runs.
"""

import heapq
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from django.conf import settings
from django.db import DataError, IntegrityError, connection
from django.db import Error as DatabaseError

from engine.core.definition.plan import ToolUse
from engine.core.scheduling.outcomes import Interrupted
from engine.core.scheduling.stored import Outdated
from engine.core.states import Effect
from engine.flows.requirements import AvailableTools, unmet_for_definition
from engine.restores.detection import notice_restore
from engine.runner.advance_queue import AdvanceQueue
from engine.runner.context import RunnerContext, process_context
from engine.runner.crash_marks import CrashMarks
from engine.runner.executor import WATCH_SECONDS
from engine.runner.intake import Intake
from engine.runner.launcher import Launcher
from engine.runner.leased_run import LeasedRun
from engine.runner.memory_budget import MemoryBudget
from engine.runner.pause_guard import PauseGuard
from engine.runner.renewal import Renewal
from engine.runner.tool_loop import Results
from engine.runtime import clock, wakeups
from engine.runtime.permits import PERMIT_SECONDS, StartPermit
from engine.sql.leases import close_if_read_only
from engine.transitions.commits import Commit, commit_runs
from engine.transitions.handover import hand_over_unreadable
from engine.transitions.leases import check_leases, fail_unusable_run
from engine.transitions.records import RunRecord, read_first_steps, read_runs

_SHOW_RUNNING_SECONDS = 0.1
_SHOW_RUNNING_WHEN_BUSY_SECONDS = 0.3
"""How long a call lasts before it is stored as running.

A busy batch waits longer, to start new steps first.
"""
_CHECK_SECONDS = 1.0
_REFUSED_SECONDS = 1.0
_log = logging.getLogger("toolsnode.runner")


def execute_batch(context: RunnerContext | None = None) -> None:
    """Executes due runs until none is left. It is safe to call on any number of workers, at any time."""
    context = context or process_context()
    with context.batch_lock:
        batch = _Batch(context)
        wakeups.listeners.append(batch.events.put)
        try:
            batch.run()
        finally:
            wakeups.listeners.remove(batch.events.put)
            context.has_runs = False


class _Batch:
    """One batch's main loop. Its `events` are tools' results, requests for start permits, and wake-ups."""

    def __init__(self, context: RunnerContext) -> None:
        self.events: SimpleQueue[Results | StartPermit | str] = SimpleQueue()
        self._context, self._executor = context, context.executor
        self._intake = Intake(context.only)
        self._available = AvailableTools()
        self._pauses = PauseGuard(self._intake, self._available.has)
        self._leased: dict[str, LeasedRun] = {}
        self._renewal = Renewal(self._intake.token, self._leased)
        self._crash_marks = CrashMarks(self._intake.token)
        self._launcher = Launcher(self._executor, self._crash_marks, context.stopping, self.events.put)
        self._to_advance = AdvanceQueue()
        self._memory = MemoryBudget()
        self._outdated: set[str] = set()
        """Runs to read again: someone else wrote them, or a write of ours may or may not have landed."""
        self._refused: set[str] = set()
        """The outdated runs whose values the database refused to store. They are retried after a delay."""
        self._timers: list[tuple[float, str]] = []
        self._next_watch = self._next_check = 0.0
        self._idle_since = clock.now()
        self._stop_by: float | None = None

    def run(self) -> None:
        with self._renewal.standby():
            self._loop()

    def _loop(self) -> None:
        reconnected = False
        while True:
            self._renewal.note_round()
            try:
                if reconnected:  # The new connection may be to a replica that lacks recent commits.
                    notice_restore()
                    reconnected = False
                self._receive_events()
                self._run_timers(clock.now())
                self._read_outdated()
                self._lease_runs()
                self._advance()
                for run_id in self._memory.runs_with_room():
                    self._queue_for_advance(run_id)
            except DatabaseError as error:
                _log.warning("The database failed; trying again: %s", str(error).strip())
                self._outdated.update(self._leased)
                connection.close()
                reconnected = True
                if self._stop_by and clock.now() > self._stop_by:
                    return
                time.sleep(0.2)
            if self._finished():
                return

    def _finished(self) -> bool:
        now = clock.now()
        self._context.has_runs = bool(self._leased)
        if self._leased:
            self._idle_since = now
            return False
        more_soon = self._intake.next_poll <= now
        return self._context.stopping.is_set() or (
            not more_soon and now >= self._idle_since + self._context.linger_seconds
        )

    def _receive_events(self) -> None:
        wake_at = min(self._next_watch, self._timers[0][0]) if self._timers else self._next_watch
        if self._stop_by is None:
            wake_at = min(wake_at, self._intake.next_poll)
        wait = 0 if self._outdated else max(wake_at - clock.now(), 0)
        if self._to_advance:
            wait = min(wait, self._to_advance.seconds_to_wait())
        with suppress(Empty):
            event = self.events.get(timeout=wait)
            while True:
                if isinstance(event, list):
                    self._record_results(event)
                elif isinstance(event, StartPermit):
                    if leased := self._leased.get(event.call.run_id):
                        leased.permit_requests.append(event)
                        self._queue_for_advance(leased.record.id)
                elif event in self._leased:
                    self._outdated.add(event)
                else:
                    self._intake.wake(event)
                event = self.events.get_nowait()

    def _record_results(self, results: Results) -> None:
        now = clock.now()
        self._crash_marks.note_results(results)
        for execution, outcome in results:
            if leased := self._leased.get(execution.call.run_id):
                leased.arrived.append((execution, outcome, now))
                self._to_advance.add(leased)

    def _run_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            self._queue_for_advance(heapq.heappop(self._timers)[1])
        if now < self._next_watch:
            return
        self._next_watch = now + WATCH_SECONDS
        self._executor.watch()
        busy = self._to_advance or self._intake.next_poll == 0
        launched_by = now - (_SHOW_RUNNING_WHEN_BUSY_SECONDS if busy else _SHOW_RUNNING_SECONDS)
        for execution in self._launcher.pop_launched_by(launched_by):
            if (leased := self._leased.get(execution.call.run_id)) and leased.show_running(execution):
                self._to_advance.add(leased)
        if self._context.stopping.is_set():
            self._stop_calls(now)
        if now >= min(self._next_check, self._renewal.due_at):
            self._check_leases(now)

    def _stop_calls(self, now: float) -> None:
        """Withdraws the calls that have not begun, and interrupts the others when the grace period ends."""
        self._stop_by = self._stop_by or now + settings.TOOLSNODE_GRACE_SECONDS
        for leased in self._leased.values():
            if leased.scheduler.room_wanted:
                self._queue_for_advance(leased.record.id)
            for execution in list(leased.executions.values()):
                if leased.withdraw(execution, now):
                    self._queue_for_advance(leased.record.id)
        if now >= self._stop_by:
            interrupted = [
                execution for leased in self._leased.values() for execution in leased.executions.values()
            ]
            self._launcher.cancel(interrupted)
            self._record_results([(execution, Interrupted()) for execution in interrupted])

    def _check_leases(self, now: float) -> None:
        """Renews the leases when that is due, and finds changed runs whose wake-up was lost."""
        revisions = self._renewal.check(now)
        if self._leased:
            self._outdated.update(
                key for key, leased in self._leased.items() if revisions.get(key) != leased.record.revision
            )
        elif self._context.linger_seconds:
            close_if_read_only()
        self._next_check = now + _CHECK_SECONDS
        self._available.forget()

    def _read_outdated(self) -> None:
        if not self._outdated:
            return
        ours = {each.id: each for each in read_runs(self._outdated) if each.lease == self._intake.token}
        steps = read_first_steps(list(ours))
        outdated, self._outdated = self._outdated, set()
        for run_id in outdated & self._leased.keys():
            if run_id not in ours:
                self._forget(run_id)
                continue
            with self._failing_only(ours[run_id]):
                self._leased[run_id].rebase(ours[run_id], steps[run_id])
                if run_id in self._refused:
                    heapq.heappush(self._timers, (clock.now() + _REFUSED_SECONDS, run_id))
                else:
                    self._queue_for_advance(run_id)
        self._refused.clear()

    def _lease_runs(self) -> None:
        if self._context.stopping.is_set():
            return
        if named := self._intake.lease_named(saturated=self._executor.saturated):
            records, steps = [named[0]], {named[0].id: named[1]}
        elif clock.now() >= self._intake.next_poll:
            records = self._intake.lease(
                saturated=self._executor.saturated(), without_memory=self._memory.flows_without_room()
            )
            steps = read_first_steps([record.id for record in records if record.revision > 1])
        else:
            return
        self._renewal.just_leased = [record.id for record in records]
        unreadable = []
        for record in records:
            self._forget(record.id)  # This batch may still have the run under a lease that has expired.
            with self._failing_only(record):
                if record.plan.unreadable:
                    unreadable.append((record, unmet_for_definition(record)))
                    continue
                room = self._memory.room_for(record.id, record.flow_id)
                leased = self._leased[record.id] = LeasedRun(record, steps.get(record.id, ()), room)
                self._to_advance.add(leased)
                self._intake.leased_by_flow[record.flow_id] += 1
        if unreadable:
            hand_over_unreadable(unreadable)

    def _advance(self) -> None:
        """Schedules the runs that have news, commits their changes, and then starts their next calls."""
        self._notice_pauses()
        now, calling = clock.now(), not self._context.stopping.is_set()
        self._crash_marks.clear_passed()
        advancing, is_turn_over = {}, self._to_advance.is_turn_over
        commits, unchanged, ahead = [], [], 0

        def begins_at_once(use: ToolUse, position: int) -> bool:
            return self._executor.begins_at_once(use, ahead + position)

        for leased in self._to_advance.next_round():
            advancing[leased.record.id] = leased
            try:
                commit = leased.advance(
                    now,
                    calling=calling,
                    begins_at_once=begins_at_once,
                    may_call=self._pauses.hold_calls(leased, now),
                    is_turn_over=is_turn_over,
                )
            except Exception as error:
                self._fail(leased.record, error)
            else:
                commits.append(commit) if commit else unchanged.append(leased)
                ahead += len(leased.calls)
                self._memory.note_held(leased.record.id, leased.scheduler)
        # Calls that this commit stores as begun are counting on free threads, so no other call may start
        # before them. If there are none, the runs with nothing to commit need not wait for the commit.
        if not any(advancing[commit.record.id].permitted for commit in commits):
            self._launch(unchanged, now)
            unchanged = []
        written = self._commit(commits) if commits else set()
        continuing = []
        for commit in commits:
            run_id = commit.record.id
            if run_id not in written:
                self._outdated.add(run_id)
            elif commit.release:
                self._forget(run_id)
                if commit.due_at is not None:
                    self._intake.poll_by(commit.due_at)
            else:
                continuing.append(advancing[run_id])
        continuing += unchanged
        # The commit was slow, so the permits would expire soon after they were given. Confirm the runs again.
        if clock.now() > now + PERMIT_SECONDS / 2:
            self._notice_pauses()
            now = clock.now()
            continuing = self._without_outdated(continuing)
        self._launch(continuing, now)

    def _notice_pauses(self) -> None:
        if self._leased and not self._context.stopping.is_set():
            self._outdated.update(self._pauses.refresh(self._leased))

    def _without_outdated(self, runs: list[LeasedRun]) -> list[LeasedRun]:
        """Leaves out, and marks outdated, each run with calls to permit that someone else has written."""
        if permitting := {leased.record.id: leased for leased in runs if leased.permitted}:
            revisions = check_leases(permitting, self._intake.token, renew_until=None)
            self._outdated.update(
                key for key, leased in permitting.items() if revisions.get(key) != leased.record.revision
            )
        return [leased for leased in runs if leased.record.id not in self._outdated]

    def _commit(self, commits: list[Commit]) -> set[str]:
        """Returns the ids of the runs that were written."""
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
        if self._stop_by and clock.now() > self._stop_by:
            self._forget(run_id)

    def _launch(self, runs: list[LeasedRun], confirmed_at: float) -> None:
        """Lets these runs go on, now that all their changes are stored."""
        permitted_until = self._pauses.permit_end(confirmed_at)
        self._launcher.launch([leased for leased in runs if not leased.has_yielded], permitted_until)
        for leased in runs:
            leased.outcomes = []
            self._memory.settle(leased.record.id, leased.scheduler)
            if leased.has_yielded:
                self._to_advance.add(leased)
            elif wake_at := leased.scheduler.wake_at:
                heapq.heappush(self._timers, (wake_at, leased.record.id))

    def _queue_for_advance(self, run_id: str) -> None:
        if run_id in self._leased:
            self._to_advance.add(self._leased[run_id])

    def _forget(self, run_id: str) -> None:
        """Removes the run from this batch's memory and cancels its calls. It writes nothing."""
        if leased := self._leased.pop(run_id, None):
            self._to_advance.discard(run_id)
            self._crash_marks.forget(run_id)
            self._memory.release(run_id)
            self._intake.note_released(leased.record.flow_id)
            leased.scheduler.tree.dismantle()
            for execution in leased.executions.values():
                # A `once` call that has begun is allowed to finish, because interrupting it would leave its
                # outcome unknown.
                if not execution.withdraw() and execution.call.use.effect is not Effect.ONCE:
                    self._launcher.cancel([execution])

    @contextmanager
    def _failing_only(self, record: RunRecord) -> Iterator[None]:
        """Turns an error in the block into a failure of this run, so that it does not stop the batch."""
        try:
            yield
        except Exception as error:
            self._fail(record, error)

    def _fail(self, record: RunRecord, error: Exception) -> None:
        if isinstance(error, DatabaseError):  # A database error is no sign that the run itself is broken.
            raise error
        if isinstance(error, Outdated):
            self._outdated.add(record.id)
            return
        _log.error("The run %s is unusable, and has been failed.", record.id, exc_info=error)
        self._forget(record.id)
        self._memory.release(record.id)  # It may have failed before it was among the leased runs.
        fail_unusable_run(record, error)

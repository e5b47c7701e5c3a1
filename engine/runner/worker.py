"""The RQ worker of cluster mode.

This is the only module that uses private parts of RQ's worker: `_shutdown` and `_stop_requested`. RQ has no
public way to stop after the current job without calling Redis from a signal handler, which can hang.
`tests/engine/runner/test_rq_internals.py` fails if either of them changes.
"""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any

import django_rq
from django.conf import settings
from django.db import connection as database
from redis import ConnectionError as RedisConnectionError
from redis import RedisError
from rq import SimpleWorker, worker_registration
from rq.exceptions import InvalidJobOperation, StopRequested
from rq.executions import Execution
from rq.job import Job
from rq.queue import Queue
from rq.registry import StartedJobRegistry

from engine import chores
from engine.restores.detection import notice_restore
from engine.runner.batch import LINGER_SECONDS, execute_batch, process_context
from engine.runner.gc_tuning import tune_gc
from engine.runner.sweeper import sweep_until
from engine.runner.watchdog import end_process_after, end_process_when_stuck, end_process_within
from engine.runtime import wakeups
from engine.runtime.database_errors import DATABASE_OUTAGE

HEARTBEAT_SECONDS = 3.0
_LISTED_SECONDS = 30
"""How long the dashboard goes on showing a worker that has been killed."""
_WIND_UP_SECONDS = 20
"""After the grace period, how long a stopping worker has to store its results and hand back its leases."""
_log = logging.getLogger("toolsnode.runner")


class BatchWorker(SimpleWorker):
    """Executes batches without forking, because a fork for each job would cost more than most runs.

    While idle, it queues a batch whenever it gets a wake-up or the sweeper finds a due run. So every idle
    worker takes a share of the work, and losing an RQ job loses nothing.
    """

    max_connection_wait_time = 1.0
    _busy = _ended = False
    _asked_at = 0.0

    def work(self, *args: Any, **kwargs: Any) -> bool:
        # This is enough for a worker full of runs, which leave no reference cycles to collect.
        tune_gc(young_objects=200_000)
        context = process_context()
        context.linger_seconds = LINGER_SECONDS
        for number in (signal.SIGINT, signal.SIGTERM):  # A respawned worker inherits its pool's handlers.
            signal.signal(number, signal.SIG_DFL)
        parent = os.getppid()
        end_process_when_stuck()
        end_process_after(context.stopping, settings.TOOLSNODE_GRACE_SECONDS + _WIND_UP_SECONDS)
        self._check_database(parent)
        chores.start(context.stopping)
        self._await_redis(parent)
        for target, arguments in (
            (wakeups.relay_forever, ()),
            (sweep_until, (context.stopping, self._ask_for_batch, lambda: not self._busy)),
            (self._send_heartbeats, (parent,)),
        ):
            threading.Thread(target=target, args=arguments, daemon=True).start()
        try:
            # RQ's pool does not pass the logging level to a worker that it respawns.
            kwargs |= {"with_scheduler": False, "logging_level": "WARNING"}
            return super().work(*args, **kwargs)
        except RedisError as error:
            _log.warning("Redis is out of reach, so this worker ends, and its pool starts another: %s", error)
            return False
        finally:
            end_process_within(5)
            context.close()

    def execute_job(self, job: Job, queue: Queue) -> None:
        self._busy, self._job = True, job
        try:
            super().execute_job(job, queue)
        finally:
            self._busy, self._asked_at = False, 0.0
            database.close()  # After a failover, a connection that only reads would stay with the old server.

    def handle_job_success(
        self, job: Job, queue: Queue, started_job_registry: StartedJobRegistry, execution: Execution
    ) -> None:
        try:
            super().handle_job_success(job, queue, started_job_registry, execution)
        except InvalidJobOperation:  # Redis was emptied during the batch, which is no failure of the job.
            with self.connection.pipeline() as pipeline:
                self.cleanup_execution(job, pipeline, execution)
                pipeline.execute()

    def subscribe(self) -> None:
        """Listens for RQ's commands with a short poll.

        RQ's own waits a minute, which would delay shutdown.
        """
        self.pubsub = self.connection.pubsub()  # type: ignore[no-untyped-call,unused-ignore]
        self.pubsub.subscribe(**{self.pubsub_channel_name: self.handle_payload})
        self.pubsub_thread = self.pubsub.run_in_thread(  # type: ignore[assignment]
            sleep_time=0.2, daemon=True, exception_handler=_retry_subscription
        )

    def teardown(self) -> None:
        self._ended = True
        super().teardown()  # type: ignore[no-untyped-call,unused-ignore]

    def _shutdown(self) -> None:
        """Stops the worker after its current batch.

        It runs in a signal handler, so it must not call Redis.
        """
        self._stop_requested = True
        process_context().stopping.set()
        with suppress(OSError):
            os.write(2, b"Stopping.\n")
        if not self._busy:
            raise StopRequested

    def _ask_for_batch(self) -> None:
        if time.monotonic() - self._asked_at > 0.4:
            self._asked_at = time.monotonic()
            # The job has no timeout, because RQ enforces one with a signal that could interrupt any code.
            # Each step has its own timeout.
            django_rq.get_queue(connection=self.connection, commit_mode="auto").enqueue(
                execute_batch, job_timeout=-1, result_ttl=0, ttl=60, failure_ttl=7 * 86_400
            )

    def _check_database(self, parent: int) -> None:
        """Waits for the database, and checks whether it was restored from a backup meanwhile."""
        while True:
            try:
                return notice_restore()
            except DATABASE_OUTAGE as error:
                if os.getppid() != parent:
                    raise SystemExit(1) from None
                _log.warning("Waiting for the database: %s", str(error).strip())
                time.sleep(1)
            finally:
                database.close()

    def _await_redis(self, parent: int) -> None:
        while True:
            try:
                self.connection.ping()
                return
            except RedisError as error:
                if os.getppid() != parent:
                    raise SystemExit(1) from None
                _log.warning("Waiting for Redis: %s", error)
                time.sleep(1)

    def _send_heartbeats(self, parent: int) -> None:
        """Keeps the worker on the dashboard through a long batch, and after Redis has been emptied."""
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            if os.getppid() != parent and not self._stop_requested:
                os.kill(os.getpid(), signal.SIGTERM)  # The pool was killed, and nobody else will stop us.
            if self.birth_date and self.last_heartbeat and not self._ended:
                with suppress(RedisError):
                    self._send_heartbeat()

    def _send_heartbeat(self) -> None:
        if self._busy and (execution := self.execution):
            self.maintain_heartbeats(self._job, execution)
        with self.connection.pipeline() as pipeline:
            pipeline.hset(self.key, mapping=self.serialize())
            pipeline.hsetnx(self.key, "state", "busy" if self._busy else "idle")
            worker_registration.register(self, pipeline)
            self.heartbeat(_LISTED_SECONDS, pipeline)
            pipeline.execute()


def _retry_subscription(error: BaseException, *_: object) -> None:
    """Keeps the listener for RQ's commands alive through an outage. redis-py subscribes again by itself."""
    if not isinstance(error, RedisConnectionError):
        raise error
    _log.warning("Waiting for Redis: %s", error)
    time.sleep(2)

"""A worker's dealings with RQ: it queues and performs jobs, and stays listed on the dashboard.

Any call here may hang with Redis, so `engine.runner.worker` makes them all on threads that nothing waits for.
"""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import django_rq
from redis import RedisError
from redis.client import Pipeline
from rq import SimpleWorker, worker_registration
from rq.exceptions import InvalidJobOperation
from rq.executions import Execution
from rq.job import Job, JobStatus
from rq.queue import Queue
from rq.registry import StartedJobRegistry
from rq.timeouts import TimerDeathPenalty
from rq.utils import utcformat
from rq.worker import WorkerStatus

from engine.runtime import clock

HEARTBEAT_SECONDS = 3.0
_LISTED_SECONDS = 30
"""How long the dashboard goes on showing a worker that has been killed."""
_RETRY_SECONDS = 1.0
_log = logging.getLogger("toolsnode.runner")


class JobWorker(SimpleWorker):
    """Performs jobs without forking, because a fork for each job would cost more than most runs."""

    death_penalty_class = TimerDeathPenalty  # Only the main thread may use signals.
    max_connection_wait_time = _RETRY_SECONDS
    _job: Job | None = None

    def __init__(self, *args: Any, **options: Any) -> None:
        # RQ's own preparation calls Redis, which would keep a worker from starting without it.
        options.update(prepare_for_work=False, worker_ttl=_LISTED_SECONDS)
        super().__init__(*args, **options)
        self.hostname, self.pid = socket.gethostname(), os.getpid()

    def has_runs(self) -> bool:
        """Whether the dashboard shows the worker as busy. An idle one has a job too, which waits for runs."""
        raise NotImplementedError

    def perform_jobs(self, function: Callable[[], None], stopping: threading.Event) -> None:
        """Performs a job of `function` again and again, until `stopping` is set."""
        self.birth_date = self.last_heartbeat = clock.now_datetime()
        ended = threading.Event()
        heartbeats = threading.Thread(target=self._send_heartbeats, args=(ended,), daemon=True)
        heartbeats.start()
        failing = False
        while not stopping.is_set():
            try:
                self._perform_one(function)
                failing = False
            except Exception as error:
                if not failing:
                    _log.warning("Batches run outside django-rq until Redis works again: %s", error)
                failing = True
                stopping.wait(_RETRY_SECONDS)
        ended.set()
        heartbeats.join()
        with suppress(RedisError):
            self.register_death()  # type: ignore[no-untyped-call,unused-ignore]

    def _perform_one(self, function: Callable[[], None]) -> None:
        if self.pubsub_thread is None:
            self.subscribe()
        queue = django_rq.get_queue(connection=self.connection, commit_mode="auto")
        if queue.is_empty():
            # The job has no timeout, because RQ's could interrupt any code. Each step has its own.
            queue.enqueue(function, job_timeout=-1, result_ttl=0, ttl=60, failure_ttl=7 * 86_400)
        # Another worker may take that job first.
        if found := self.dequeue_job_and_maintain_ttl(timeout=1, max_idle_time=1):
            self._job = found[0]
            try:
                self.execute_job(*found)
            finally:
                self._job = None
                self.executions.clear()
            if found[0].get_status(refresh=False) == JobStatus.FAILED:
                time.sleep(_RETRY_SECONDS)  # The next may fail at once too, and failed jobs are kept.

    def handle_job_success(
        self, job: Job, queue: Queue, started_job_registry: StartedJobRegistry, execution: Execution
    ) -> None:
        with suppress(RedisError):  # The job has not failed if Redis went down meanwhile, or was emptied.
            try:
                super().handle_job_success(job, queue, started_job_registry, execution)
            except InvalidJobOperation:
                with self.connection.pipeline() as pipeline:
                    self.cleanup_execution(job, pipeline, execution)
                    pipeline.execute()

    def subscribe(self) -> None:
        """Listens for RQ's commands. RQ's own listener ends at some of the errors that an outage causes."""
        self.pubsub = self.connection.pubsub()  # type: ignore[no-untyped-call,unused-ignore]
        self.pubsub.subscribe(**{self.pubsub_channel_name: self.handle_payload})
        self.pubsub_thread = self.pubsub.run_in_thread(  # type: ignore[assignment]
            sleep_time=1, daemon=True, exception_handler=_retry_subscription
        )

    def set_state(self, state: str, pipeline: Pipeline | None = None) -> None:
        """Stores the state that `has_runs` gives, whichever one RQ asks for."""
        super().set_state(WorkerStatus.BUSY if self.has_runs() else WorkerStatus.IDLE, pipeline)

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        """Stores the worker's whole entry, since Redis may have been emptied. Other hosts read its time."""
        self.last_heartbeat = clock.now_datetime()
        commands = self.connection.pipeline() if pipeline is None else pipeline
        commands.hset(self.key, "last_heartbeat", utcformat(self.last_heartbeat))
        commands.hset(self.key, mapping=self.serialize())
        self.set_state("", commands)
        worker_registration.register(self, commands)
        for key in (self.key, self.executions_key):
            commands.expire(key, _LISTED_SECONDS)
        if pipeline is None:
            commands.execute()

    def _send_heartbeats(self, ended: threading.Event) -> None:
        """Sends one at intervals, and soon after the worker has become busy or idle."""
        send_at, was_busy = 0.0, False
        while not ended.wait(HEARTBEAT_SECONDS / 10):
            if time.monotonic() < send_at and self.has_runs() == was_busy:
                continue
            send_at, was_busy = time.monotonic() + HEARTBEAT_SECONDS, self.has_runs()
            with suppress(RedisError):
                if (job := self._job) and (executions := list(self.executions.values())):
                    self.maintain_heartbeats(job, executions[0])
                else:
                    self.heartbeat()


def _retry_subscription(error: BaseException, *_: object) -> None:
    """Keeps the listener for RQ's commands alive through an outage. redis-py subscribes again by itself."""
    if not isinstance(error, RedisError):
        raise error
    time.sleep(_RETRY_SECONDS)

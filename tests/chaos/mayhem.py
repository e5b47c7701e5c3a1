"""The faults. Each restarts what it killed, and mends nothing else."""

import math
import random
import re
import time
from collections import Counter
from contextlib import contextmanager

import psutil

from tests.support.processes import free_port
from tests.support.waiting import until

LEASE_SECONDS = 3
_POOL_TIMEOUT = 10


class Mayhem:
    def __init__(self, site, ledger, seed):
        self._site, self._ledger, self._rng = site, ledger, random.Random(seed)
        self.dealt = Counter()
        self._earlier_starts = {}
        self.frozen = self._redis_is_down = False
        self.bad_exits = []
        """The logs of the processes that did not exit with status 0 on SIGTERM."""
        self.database_back_at = 0.0
        """Requests sent before this may be answered with a server error."""
        self._thawed_at = -math.inf
        self.faults = [
            self.kill_a_worker,
            self.freeze_a_worker,
            self.stop_a_worker,
            self.kill_the_web_process,
        ]
        if site.mode == "cluster":
            self.faults += [self.empty_redis, self.restart_redis, self.restart_postgresql]
            self.faults.append(self.kill_one_of_the_web_processes)
            self.runners = list(site.workers)
        else:  # A second server on the same file, so that there is someone to take a lease over.
            self.runners = [site.server, site.spawn("serve", "--port", free_port())]

    def deal(self, rounds, pause):
        """Every fault once a round, in a seeded order. While Redis is down, its own faults are left out."""
        left_out = (self.empty_redis, self.restart_redis) if self._redis_is_down else ()
        faults = [fault for fault in self.faults if fault not in left_out]
        for _ in range(rounds):
            for fault in self._rng.sample(faults, len(faults)):
                time.sleep(pause * self._rng.uniform(0.5, 1.5))
                fault()
                self.dealt[fault.__name__.replace("_", " ")] += 1

    @contextmanager
    def without_redis(self):
        self._site.redis.stop()
        self._redis_is_down = True
        try:
            yield
        finally:
            self._redis_is_down = False
            self._site.redis.start()

    def kill_a_worker(self):
        self._kill_and_restart(self._busy_runner())

    def stop_a_worker(self, pid=None):
        """As an upgrade does: the one that `pid` belongs to, or a busy one."""
        self.await_restarts()  # Until it has started, a process has no handler for the signal.
        victim = self._runner_of({pid}) or self._busy_runner()
        if victim.stop() != 0:
            self.bad_exits.append(victim.log.name)
        self._restart(victim)

    def await_restarts(self):
        until(lambda: all(_starts(each) > n for each, n in self._earlier_starts.items()), timeout=90)

    def freeze_a_worker(self):
        victim = self._busy_runner()
        self.frozen = True
        victim.freeze()
        time.sleep(LEASE_SECONDS + 2)
        self._thawed_at = time.monotonic()
        victim.thaw()
        time.sleep(0.5)
        self.frozen = False

    @property
    def thawed_lately(self):
        return time.monotonic() < self._thawed_at + LEASE_SECONDS

    def kill_the_web_process(self):
        self._kill_and_restart(self._site.server)

    def kill_one_of_the_web_processes(self):
        """It is left to `serve` to replace it."""
        self.await_restarts()
        parent = psutil.Process(self._site.server.pid)
        victim = self._rng.choice(parent.children())
        victim.kill()
        until(lambda: len(set(parent.children()) - {victim}) == 2, "a new web process", timeout=90)

    def empty_redis(self):
        self._site.redis.flush()

    def restart_redis(self):
        with self.without_redis():
            time.sleep(2)

    def restart_postgresql(self):
        # A process refuses to start without its database, and would need a supervisor to try again.
        self.await_restarts()
        self.database_back_at = math.inf
        self._site.postgres.restart()
        self.database_back_at = time.monotonic() + _POOL_TIMEOUT

    def _kill_and_restart(self, victim):
        victim.kill()
        self._restart(victim)

    def _restart(self, victim):
        self._earlier_starts[victim] = _starts(victim)
        victim.start()

    def _busy_runner(self):
        """One that has just called a tool: a fault in an idle one proves little."""
        seen = self._ledger.catch_up()
        candidates = self._rng.sample(self.runners, len(self.runners))
        for _ in range(100):
            time.sleep(0.1)
            if runner := self._runner_of(self._ledger.writers_since(seen), candidates):
                return runner
        return candidates[0]

    def _runner_of(self, pids, candidates=None):
        for runner in (each for each in candidates or self.runners if each.alive):
            if pids & {runner.pid, *(child.pid for child in psutil.Process(runner.pid).children())}:
                return runner
        return None


def _starts(process):
    return len(re.findall("ToolsNode is at|Starting 1 worker", process.output))

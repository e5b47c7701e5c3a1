"""Starts Python scripts by forking a process that has already imported the product's libraries and its core.

Those imports are most of the time that a command takes to start. Each script is still a process of its
own, with its own environment, folder, streams and exit status, and it loads its settings and Django itself.
"""

import gc
import importlib
import math
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from tests.support.signals import signal_tree

# A module listed here must not read the settings or the environment, open a file or start a thread when
# it is imported. Daphne's server is left out because it makes an event loop, which forks would share.
PRELOADED = """
    autobahn.websocket.protocol channels.layers channels_redis.pubsub cronsim
    django.contrib.admin django.contrib.auth.hashers django.core.asgi django.core.management.commands.migrate
    django.db.backends.postgresql.base django.db.backends.sqlite3.base django.db.migrations.loader
    django.template.defaulttags django.test django.views.generic h11
    engine environ httpx jinja2.sandbox jsonschema_rs limits numpy opentelemetry.trace prometheus_client
    psycopg psycopg_pool pydantic redis.asyncio rq.worker_pool ruamel.yaml servestatic tqdm
    twisted.internet.asyncioreactor twisted.internet.endpoints twisted.web.http uvloop
""".split()  # noqa: SIM905


class ForkServer:
    def __init__(self):
        self._socket, theirs = socket.socketpair()
        self._env = _interpreter_options(os.environ)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                cwd=Path(__file__).parents[2],
                env=self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    def popen(self, command, *, env, cwd, stdin, stdout, stderr):
        """Like `subprocess.Popen([sys.executable, SCRIPT, ...])`. The three streams are open files."""
        if _interpreter_options(env) != self._env:
            return subprocess.Popen(command, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._socket, [b"."], [each.fileno() for each in (theirs, stdin, stdout, stderr)])
        connection = Connection(ours.detach())
        connection.send((command[1:], env, cwd))
        return ForkedProcess(command, connection)

    def close(self):
        self._socket.close()
        self._process.kill()
        self._process.communicate()


class ForkedProcess:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, command, connection):
        self.args, self._connection, self.returncode = command, connection, None
        self._lock = threading.Lock()
        self.pid = connection.recv()

    def poll(self):
        with self._lock:
            if self.returncode is None and self._connection.poll():
                with self._connection:
                    self.returncode = self._connection.recv()
        return self.returncode

    def wait(self, timeout=math.inf):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def _interpreter_options(env):
    """The variables that take effect when Python starts, which is too early for a fork to change them."""
    prefixes = ("PYTHON", "LANG", "LC_", "LD_")
    return {name: env[name] for name in env if name.startswith(prefixes) and name != "PYTHONPATH"}


def _serve(requests):
    """Returns in each process that is to run a script. The server ends when its client has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            return _fork_and_report(Connection(descriptors[0]), descriptors[1:])
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    return os._exit(0)


def _fork_and_report(client, streams):
    """Only a process's parent can learn its exit status, so this one stays to send it to the client."""
    request = client.recv()
    if pid := os.fork():
        try:
            for descriptor in streams:
                os.close(descriptor)
            threading.Thread(target=_kill_when_client_leaves, args=(client, pid), daemon=True).start()
            client.send(pid)
            client.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    client.close()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return request


def _kill_when_client_leaves(client, pid):
    """A test process that is killed cannot end its servers. Its connection closing is the sign of that."""
    client.poll(None)
    signal_tree(pid, signal.SIGKILL)


def _run_script(arguments, env, cwd):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = arguments
    sys.path[:1] = [
        str(Path(arguments[0]).parent),
        *filter(None, env.get("PYTHONPATH", "").split(os.pathsep)),
    ]
    runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    for module in PRELOADED:
        importlib.import_module(module)
    # Otherwise each fork's first collection would write to, and so copy, every page of these modules.
    gc.freeze()
    gc.set_threshold(50_000)  # Starting up makes many objects and little garbage.
    _run_script(*_serve(socket.socket(fileno=int(sys.argv[1]))))

"""The product as its users run it: real processes, in either mode."""

import os
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.accounts import PASSWORD
from tests.support.api import Api
from tests.support.probe import Probe
from tests.support.processes import Process, free_port, run

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, str(ROOT / "manage.py")]


class Deployment:
    """One installation, in `folder`, which is also its processes' working directory.

    `env` is read whenever a process is started; a value of None unsets the variable. `popen` starts the
    processes: a fork server's saves the time that their imports take.
    """

    def __init__(self, folder, env=None, popen=subprocess.Popen):
        self.folder, self.home, self._popen = folder, folder / "home", popen
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.probe = Probe(folder / "probe")
        self.env = {
            "DATABASE_URL": None,
            "REDIS_URL": None,
            "TOOLSNODE_SECRET_KEY": None,
            "TOOLSNODE_STORAGE_URL": None,
            "TOOLSNODE_HOME": self.home,  # Its processes share the storage in it, in a cluster too.
            "TOOLSNODE_TOOLS": "tests.support.tools",
            "TEST_PROBE": self.probe.folder,
            "PYTHONPATH": ROOT,
            **(env or {}),
        }
        self.server = self.redis = self.postgres = None
        self.workers, self.processes, self.tokens, self._clients = [], [], {}, {}

    @property
    def mode(self):
        return "cluster" if self.env["DATABASE_URL"] else "embedded"

    @property
    def runner(self):
        """The process that executes runs: the newest worker, or the embedded server."""
        return self.workers[-1] if self.mode == "cluster" else self.server

    def start(self, workers=1, web_processes=1):
        """Starts the server and, in a cluster, workers. After `kill_all`, this is the restart."""
        for _ in range(workers if self.mode == "cluster" else 0):
            self.start_worker()
        self.start_server("serve", "--processes", web_processes if self.mode == "cluster" else 1)

    def start_server(self, command="serve", *arguments):
        self.server = self.spawn(command, "--port", self.port, *arguments)
        self.server.wait_until(lambda: self.url in self.server.output)
        return self.server

    def start_worker(self, *arguments):
        self.workers.append(self.spawn("worker", *arguments))
        return self.workers[-1]

    def kill_all(self):
        for process in self.processes:
            process.kill()

    def spawn(self, *arguments):
        """Starts `toolsnode ARGUMENTS` and does not wait."""
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        options = {"popen": self._popen, "env": self.environ(), "cwd": self.folder}
        self.processes.append(Process([*COMMAND, *arguments], log, **options))
        return self.processes[-1]

    def cli(self, *arguments, stdin="", env=None, check=True):
        """Runs `toolsnode ARGUMENTS`. The result has .stdout, .stderr and .returncode."""
        command = [*COMMAND, *map(str, arguments)]
        result = run(command, stdin, popen=self._popen, env=self.environ(env), cwd=self.folder)
        assert not check or result.returncode == 0, result.stderr
        return result

    def environ(self, extra=None):
        merged = {**os.environ, **self.env, **(extra or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def api(self, user="admin"):
        """A client with the token of a user of tests.support.accounts; for None, without a token."""
        if user not in self._clients:
            self._clients[user] = Api(self.url, user and self.tokens[user])
        return self._clients[user]

    def cookies(self, user, password=PASSWORD):
        """Signs in through the form, and returns the new session's cookies by name."""
        with httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60) as client:
            token = client.get("/login/").cookies["csrftoken"]
            form = {"username": user, "password": password, "csrfmiddlewaretoken": token}
            assert client.post("/login/", data=form).status_code == 302, f"{user} cannot sign in"
            return dict(client.cookies)

    def close(self):
        self.kill_all()
        for client in self._clients.values():
            client.close()

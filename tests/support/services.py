"""Throwaway PostgreSQL, PgBouncer, Redis and S3 on loopback: context managers that can be restarted."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.processes import Process, free_port, require, unavailable


class Service:
    def __init__(self, port=None):
        self.port = port or free_port()
        self.url = self.url_at(self.port)
        self.process = None

    def __enter__(self):
        # Not under pytest's own folder, which the unprivileged user of PostgreSQL may not enter.
        self.folder = Path(tempfile.mkdtemp(prefix="toolsnode-service-"))
        try:
            self.process = self._launch()
            self.process.wait_until(self._answers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self.process.start()
        self.process.wait_until(self._answers)

    def restart(self):
        self.stop()
        self.start()

    def unprivileged(self):
        """The options of a subprocess in the folder. PostgreSQL and PgBouncer refuse to run as root."""
        if os.geteuid() != 0:
            return {"cwd": self.folder}
        nobody = pwd.getpwnam("nobody")
        os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        return {"cwd": self.folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _answers(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0


class Redis(Service):
    """It saves nothing, so a restart empties it."""

    @staticmethod
    def url_at(port):
        return f"redis://127.0.0.1:{port}/0"

    def stop(self):
        self.process.kill()

    def flush(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def _launch(self):
        program = require("Redis", "redis-server", "valkey-server")
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        return Process([program, *options], self.folder / "redis.log", cwd=self.folder)


class S3(Service):
    """`rclone serve s3`, which checks signatures. A test may read the folder `bucket`, but not change it."""

    CREDENTIALS = {"AWS_ACCESS_KEY_ID": "only-for-tests-id", "AWS_SECRET_ACCESS_KEY": "only-for-tests-secret"}

    @staticmethod
    def url_at(port, prefix="files"):
        return f"s3://bucket/{prefix}?endpoint=http://127.0.0.1:{port}&region=us-east-1"

    def stop(self):
        self.process.kill()

    def _launch(self):
        path = os.pathsep.join([str(Path(__file__).parents[2] / "build/programs/bin"), os.environ["PATH"]])
        program = require("An S3 server", "rclone", path=path)
        if b"auth-key" not in subprocess.run([program, "serve", "s3", "--help"], capture_output=True).stdout:
            unavailable(f"{program} is too old to serve S3")
        self.bucket = self.folder / "data/bucket"
        self.bucket.mkdir(parents=True)
        options = ["--addr", f"127.0.0.1:{self.port}", "--auth-key", ",".join(self.CREDENTIALS.values())]
        options += ["--config", "", "--cache-dir", "cache"]
        command = [program, "serve", "s3", *options, "data"]
        return Process(command, self.folder / "s3.log", cwd=self.folder, env={"HOME": str(self.folder)})


class Postgres(Service):
    def __init__(self, port=None, fsync=False):
        super().__init__(port)
        self.fsync = fsync

    @staticmethod
    def url_at(port, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{port}/{database}"

    def stop(self):
        """As in a crash: no checkpoint, and the next start recovers from the log."""
        self.process.stop(signal.SIGQUIT)

    def create_database(self, name, template="template1"):
        """Returns its URL."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{name}" TEMPLATE "{template}"')
        return self.url_at(self.port, name)

    def _launch(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        path = os.pathsep.join([os.environ["PATH"], *map(str, debian)])
        initdb = Path(require("PostgreSQL", "initdb", path=path)).resolve()
        options = self.unprivileged()
        flags = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        made = subprocess.run([initdb, *flags, "data"], capture_output=True, text=True, **options)
        assert made.returncode == 0, made.stderr
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", "-N", 300]
        command = [initdb.with_name("postgres"), *flags, *([] if self.fsync else ["-F"])]
        return Process(command, self.folder / "postgres.log", **options)

    def _answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(Service):
    """It hands out its server connections in turn, so that whatever relies on a session's state fails."""

    url_at = staticmethod(Postgres.url_at)

    def __init__(self, postgres, pool_mode="transaction"):
        super().__init__()
        self.postgres, self.pool_mode = postgres, pool_mode

    def stop(self):
        self.process.kill()

    def _launch(self):
        program = require("PgBouncer", "pgbouncer", "/usr/sbin/pgbouncer")
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={self.postgres.port} user=postgres",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = any",
            f"pool_mode = {self.pool_mode}",
            "default_pool_size = 5",
            "server_round_robin = 1",
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        return Process([program, "pgbouncer.ini"], self.folder / "pgbouncer.log", **self.unprivileged())

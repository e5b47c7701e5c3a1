"""Django's PostgreSQL backend, for servers that restart, fail over, or stand behind PgBouncer."""

import select
import time
from contextlib import suppress
from typing import Any

import psycopg
from django.db.backends.postgresql import base

from engine.runtime import clock

_RECONNECT_SECONDS = 1.0
"""How often a pool of read-only connections is replaced, in case the address now leads to a primary."""
_READ_ONLY_SETTINGS = (b"in_hot_standby", b"default_transaction_read_only")
_TIME = b"SELECT extract(epoch FROM clock_timestamp())"


class _Cursor(base.Cursor, psycopg.ClientCursor[Any]):
    """Keeps Django's queries, which have their values spliced in, out of the connection's memory.

    To choose what to prepare, psycopg would keep the whole text of the last hundred, however large.
    """

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        if not params:  # psycopg must see a DROP or a ROLLBACK, after which it prepares its statements anew.
            return super().execute(query, params, **options)
        connection = self.connection
        threshold, connection.prepare_threshold = connection.prepare_threshold, None
        try:
            return super().execute(query, params, **options)
        finally:
            connection.prepare_threshold = threshold


class DatabaseWrapper(base.DatabaseWrapper):
    _reconnect_at = 0.0

    def get_connection_params(self) -> dict[str, Any]:
        return super().get_connection_params() | {"cursor_factory": _Cursor}

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        # CONN_HEALTH_CHECKS would sleep after each dead connection that it finds, twice as long each
        # time, so that a full pool times out. When one is dead the others are too: replace them all.
        connection = super().get_new_connection(conn_params)
        if not self.pool:
            return connection
        with suppress(psycopg.Error):
            clock.synchronize(lambda: float(_value(connection, _TIME)))
            if _is_writable(connection) or time.monotonic() < DatabaseWrapper._reconnect_at:
                return connection
        DatabaseWrapper._reconnect_at = time.monotonic() + _RECONNECT_SECONDS
        self.pool.putconn(connection)
        self.pool.drain()
        return super().get_new_connection(conn_params)

    def _configure_connection(self, connection: psycopg.Connection[Any]) -> Any:
        # A pooler makes up the process id that it announces. It may give each transaction another server
        # session, which lacks the statements that were prepared in the last.
        if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
            connection.prepare_threshold = None
        else:
            # The engine prepares only statements whose best plan does not depend on their parameters. Each
            # session would still plan them anew five times, which takes longer than executing them.
            connection.execute("SET plan_cache_mode = force_generic_plan")
        return super()._configure_connection(connection)  # type: ignore[misc]

    def chunked_cursor(self) -> Any:
        # Outside a transaction, a server-side cursor needs a lasting session, as a prepared statement does.
        if self.get_autocommit() and self.connection.prepare_threshold is None:
            return self.cursor()
        return super().chunked_cursor()


def _is_writable(connection: psycopg.Connection[Any]) -> bool:
    """Raises if the connection is dead. Each request pays for this, so it avoids a round trip if it can."""
    # From version 14 on, PostgreSQL reports these settings by itself, though a pooler may not pass them on.
    # A server that has ended the session has left something to read.
    reported = {connection.pgconn.parameter_status(name) for name in _READ_ONLY_SETTINGS}
    if reported == {b"off"} and connection.prepare_threshold is not None:
        unread = select.poll()
        unread.register(connection.pgconn.socket, select.POLLIN)
        if not unread.poll(0):
            return True
    return _value(connection, b"SHOW transaction_read_only") == b"off"


def _value(connection: psycopg.Connection[Any], query: bytes) -> bytes:
    result = connection.pgconn.exec_(query)
    if result.status != psycopg.pq.ExecStatus.TUPLES_OK:
        raise psycopg.OperationalError(result.get_error_message())
    return result.get_value(0, 0) or b""

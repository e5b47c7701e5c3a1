"""The `sql` tool on PostgreSQL."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from decimal import Decimal
from typing import Any, cast

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types import TypeInfo
from psycopg.types.array import register_array
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from engine.core.values import JsonObject
from engine.net.failures import excerpt, maybe_done, misconfigured, not_done, refused
from engine.tools._postgres_parameters import typed_parameters
from engine.tools._query import OWN_TABLES, PLACEHOLDER, Query, Rows, own_database

# Other types are read as PostgreSQL writes them: Python's own lose months, infinities or digits.
_NATIVE = ("bool", "int2", "int4", "int8", "oid", "float4", "float8", "json", "jsonb", "bytea")
_ARRAYS_OF_ADDED_TYPES = """
    SELECT typname::text, CASE typtype WHEN 'd' THEN typbasetype ELSE oid END, typarray, typdelim::text
    FROM pg_type WHERE typarray <> 0 AND typtype <> 'c' AND typnamespace <> 'pg_catalog'::regnamespace
"""
"""Finds enums, domains and extensions' types, whose arrays psycopg would otherwise read as one text."""


class _TimestampLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        try:
            return datetime.fromisoformat(text).isoformat()
        except ValueError:  # Such as "infinity", or a year BC.
            return text


async def run(url: str, query: Query) -> JsonObject:
    if "@" in url.partition("?")[0].partition("//")[2].partition("/")[2]:
        # libpq would take the user for the host, and quote the start of the password as a bad port.
        raise misconfigured("The connection's URL is not valid. In its password, write / as %2F.")
    try:
        connection = await psycopg.AsyncConnection.connect(url, connect_timeout=10, client_encoding="utf8")
    except psycopg.ProgrammingError:  # Its text quotes parts of the URL.
        raise misconfigured("The connection's URL is not valid.") from None
    except psycopg.Error as error:
        raise not_done(f"Could not connect to the database: {excerpt(error)}") from None
    committing = False
    try:
        await _prepare(connection, query)
        output = await _execute(connection, query)
        if query.write:
            committing = True
            await connection.commit()
    except psycopg.Error as error:
        message = f"The query failed: {excerpt(error)}"
        if committing and connection.broken:
            raise maybe_done(message, once=query.once) from None
        # Nothing was committed. A lost connection, a deadlock or a full server may pass.
        if isinstance(error, psycopg.OperationalError):
            raise not_done(message, "sql") from None
        raise refused(message, "sql") from None
    finally:
        await connection.close()
    return output


async def _prepare(connection: psycopg.AsyncConnection[Any], query: Query) -> None:
    await connection.set_read_only(not query.write)
    found = await connection.execute(
        f"SELECT count(DISTINCT relname), set_config('DateStyle', 'ISO', true) "
        f"FROM pg_class WHERE relname IN {OWN_TABLES}"
    )
    if (await found.fetchall())[0][0] == 2:
        raise own_database()
    async for name, oid, array_oid, delimiter in await connection.execute(_ARRAYS_OF_ADDED_TYPES):
        register_array(TypeInfo(name, oid, array_oid, delimiter=delimiter), connection)
    for each in connection.adapters.types:
        if each.name not in _NATIVE:
            is_timestamp = each.name in ("timestamp", "timestamptz")
            connection.adapters.register_loader(each.oid, _TimestampLoader if is_timestamp else TextLoader)
    set_json_loads(_load_json, connection)


async def _execute(connection: psycopg.AsyncConnection[Any], query: Query) -> JsonObject:
    """Uses the extended protocol, which takes one statement only: no `COMMIT; DELETE ...`."""
    text = PLACEHOLDER.sub(
        lambda found: f"%({found['name']})s" if found["name"] else found[0], query.text.replace("%", "%%")
    )
    params = await typed_parameters(connection, query)
    rows, cursor = Rows(query.max_rows), connection.cursor()
    if query.write:
        async with connection.pipeline():
            await cursor.execute(text.encode(), params)
        if cursor.description:
            async for row in cursor:
                rows.add(row)
        columns = [each.name for each in cursor.description or ()]
    else:
        columns = []
        stream = cast(AsyncGenerator[Any, None], cursor.stream(text.encode(), params))
        async with aclosing(stream):
            async for row in stream:
                columns = columns or [each.name for each in cursor.description or ()]
                rows.add(row)
    return rows.output(columns, cursor.rowcount)


def _load_json(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)

"""Gives the JSON values of the `sql` tool's `params` the PostgreSQL types that the statement needs."""

from typing import Any

import psycopg
from psycopg import generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.types.json import Jsonb
from psycopg.types.numeric import Int4, Int8

from engine.core.values import JsonObject, dump
from engine.tools._query import PLACEHOLDER, Query

_UNKNOWN = 0
_KINDS = """
    SELECT given.oid, CASE
        WHEN base.typname IN ('json', 'jsonb') THEN 'json'
        WHEN base.typname IN ('_json', '_jsonb') THEN 'json array'
        WHEN base.typcategory = 'A' THEN 'array'
        WHEN base.typcategory = 'S' THEN 'text'
        ELSE 'other'
    END
    FROM pg_type given JOIN pg_type base ON base.oid = coalesce(nullif(given.typbasetype, 0), given.oid)
    WHERE given.oid = ANY(%s::oid[])
"""


async def typed_parameters(connection: psycopg.AsyncConnection[Any], query: Query) -> JsonObject:
    """A list may be meant as an array or as JSON, and only the server can tell which its place needs."""
    used = [found["name"] for found in PLACEHOLDER.finditer(query.text) if found["name"]]
    values = {name: query.params[name] for name in used}
    typed = {name: _by_value(value) for name, value in values.items()}
    lists = {name for name, value in values.items() if isinstance(value, list)}
    unsure = lists | {name for name, value in values.items() if isinstance(value, int | float)}
    # The server cannot infer every type, as in `:a * :b` or `unnest(:ids)`, and then it tells none.
    for untyped in (unsure, lists, *({name} for name in sorted(lists))):
        if untyped & unsure and (kinds := await _kinds_needed(connection, query.text, typed, untyped)):
            typed |= {name: _by_kind(values[name], kinds[name]) for name in untyped}
            unsure = unsure - untyped
    return typed


def _by_value(value: Any) -> Any:
    """Whole numbers are typed as literals are. psycopg would take `smallint`, in which products overflow."""
    leaves = _leaves(value)
    kinds = {type(each) for each in leaves if each is not None}
    if dict in kinds or (len(kinds) > 1 and kinds != {int, float}):
        return Jsonb(value)
    if kinds == {int} and (bits := max(each.bit_length() for each in leaves if each is not None)) < 64:
        return _converted(value, Int4 if bits < 32 else Int8)
    return _converted(value, float) if float in kinds else value


def _by_kind(value: Any, kind: str) -> Any:
    if kind == "json" or (kind == "text" and isinstance(value, list)):
        return Jsonb(value)
    if kind == "json array" and isinstance(value, list):
        return [Jsonb(each) for each in value]
    if kind == "other" and isinstance(value, list):  # Such as pgvector's, which is written as JSON is.
        return dump(value)
    return _by_value(value)


def _leaves(value: Any) -> list[Any]:
    return [leaf for each in value for leaf in _leaves(each)] if isinstance(value, list) else [value]


def _converted(value: Any, kind: type) -> Any:
    if isinstance(value, list):
        return [_converted(each, kind) for each in value]
    return None if value is None else kind(value)


async def _kinds_needed(
    connection: psycopg.AsyncConnection[Any], text: str, typed: JsonObject, untyped: set[str]
) -> dict[str, str]:
    """Has the server parse the statement, without running it. Empty if it cannot with these left untyped."""
    names, adapter, wire = list(typed), Transformer(connection), connection.pgconn
    numbered = PLACEHOLDER.sub(lambda at: f"${names.index(at['name']) + 1}" if at["name"] else at[0], text)
    oids = [
        _UNKNOWN if name in untyped or value is None else adapter.get_dumper(value, PyFormat.AUTO).oid
        for name, value in typed.items()
    ]
    async with connection.transaction(force_rollback=True):
        wire.send_prepare(b"", numbered.encode(), oids)
        (parsed,) = await connection.wait(generators.execute(wire))
        if parsed.status != psycopg.pq.ExecStatus.COMMAND_OK:
            return {}
        wire.send_describe_prepared(b"")
        (described,) = await connection.wait(generators.execute(wire))
    needed = [described.param_type(index) for index in range(len(names))]
    kinds = dict(await (await connection.execute(_KINDS, [needed])).fetchall())
    return {name: kinds[oid] for name, oid in zip(names, needed, strict=True)}

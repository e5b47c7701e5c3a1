import asyncio
import sqlite3
from contextlib import closing
from uuid import uuid4

import psycopg
import pytest
from django.db import connection

from engine import Deferred
from engine.runtime.threads import tool_threads
from engine.tools.sql import Sql

SQL = Sql()
SET_UP = (
    "CREATE TABLE orders (id bigint PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'a'), (2, 'b')"
)
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
on_postgresql = pytest.mark.parametrize("shop", ["postgresql"], indirect=True)
on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


@pytest.fixture(params=["sqlite", "postgresql"])
def shop(request, tmp_path, monkeypatch, call):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/shop.db"
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
            database.executescript(SET_UP)
    else:
        url = request.getfixturevalue("postgres_server").create_database(f"shop_{uuid4().hex}")
        with psycopg.connect(url) as database:
            database.execute(SET_UP)
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", url)
    return lambda query, params=None, **config: call(
        SQL, {"params": params or {}}, connection="shop", query=query, **config
    )


@pytest.fixture
def refusal(shop, failure):
    return lambda query, **config: failure(SQL, connection="shop", query=query, **config)


async def test_parameters_are_bound_and_literals_left_alone(shop):
    params = {"id": 3544790567247868102, "note": "'); DROP TABLE orders; -- %s :id"}
    assert await shop("INSERT INTO orders VALUES (:id, :note)", params, effect="once") == {
        "rows": [],
        "count": 1,
    }
    output = await shop("SELECT id, note, ':x 5%' AS literal FROM orders WHERE id = :id -- it's :y", params)
    assert output == {"rows": [params | {"literal": ":x 5%"}], "count": 1}
    assert await shop("SELECT id FROM orders WHERE id < 0") == {"rows": [], "count": 0}
    assert (await shop("DELETE FROM orders WHERE id = 1 RETURNING note", effect="once"))["rows"] == [
        {"note": "a"}
    ]


async def test_a_refused_query_changes_nothing(shop, refusal):
    for query, config, words in [
        ("DELETE FROM orders", {}, "only"),
        ("COMMIT; DELETE FROM orders", {}, "failed"),
        ("DELETE FROM orders; SELECT 1", {"effect": "once"}, "failed"),
        ("DELETE FROM orders RETURNING id", {"effect": "once", "max_rows": 1}, "more than 1 rows"),
        ("INSERT INTO orders VALUES (3, ''), (1, '')", {"effect": "once"}, "constraint"),
        ("SELECT id, id FROM orders", {}, "Two columns"),
        ("SELECT :missing", {}, ":missing"),
        (ENDLESS.format("i"), {"max_rows": 50}, "TOOLSNODE_SQL_MAX_ROWS"),
    ]:
        error = await refusal(query, **config)
        assert words in str(error), query
        assert error.retryable is False, query
    assert (await shop("SELECT id FROM orders"))["count"] == 2


async def test_a_cancelled_query_lets_go_of_its_locks(shop):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(
            shop(f"UPDATE orders SET note = ({ENDLESS.format('max(i)')})", effect="once"), 0.3
        )
    assert (await shop("DELETE FROM orders", effect="once"))["count"] == 2


@on_postgresql
async def test_postgresql_values_lose_nothing(shop):
    wanted = {
        "12345678901234567890.10::numeric": "12345678901234567890.10",
        "'NaN'::float8": "NaN",
        "'1 mon 2 days'::interval": "1 mon 2 days",
        "'2030-01-02 03:04:05.678'::timestamp": "2030-01-02T03:04:05.678000",
        "'infinity'::date": "infinity",
        r"'\xff'::bytea": "/w==",
        "ARRAY[1.10, NULL]": ["1.10", None],
        "'[0.5, 0.12345678901234567890123]'::jsonb": [0.5, "0.12345678901234567890123"],
        "int4range(1, 3)": "[1,3)",
        "$$:quoted$$": ":quoted",
        ":document": {"a": [1]},
        "2 = ANY(:ids)": True,
    }
    columns = ", ".join(f"{each} AS c{index}" for index, each in enumerate(wanted))
    output = await shop(f"SELECT {columns}", {"document": {"a": [1]}, "ids": [1, 2]})
    assert list(output["rows"][0].values()) == list(wanted.values())


@on_sqlite
async def test_sqlite_values_lose_nothing(shop):
    assert (await shop("SELECT x'ff' AS a, 9e999 AS b, NULL AS c"))["rows"] == [
        {"a": "/w==", "b": "Infinity", "c": None}
    ]


@on_sqlite
async def test_sqlite_reaches_no_other_file(refusal, tmp_path):
    for query in ("ATTACH '{}' AS other", "VACUUM INTO '{}'"):
        assert (await refusal(query.format(tmp_path / "other.db"), effect="once")).retryable is False
    assert not (tmp_path / "other.db").exists()


@on_sqlite
async def test_a_write_is_put_off_rather_than_queued_for_a_thread(shop):
    threads = tool_threads.get()
    while not threads.is_full:
        threads.take("")
    with pytest.raises(Deferred):
        await asyncio.wait_for(shop("DELETE FROM orders", effect="once"), 5)
    threads.release("")
    assert (await shop("SELECT id FROM orders"))["count"] == 2


def test_the_products_own_database_is_refused(transactional_db, failure, monkeypatch, tmp_path):
    own = connection.settings_dict
    if connection.vendor == "sqlite":
        (tmp_path / "alias.db").symlink_to(own["NAME"])
        url = f"sqlite:///{tmp_path}/alias.db"
    else:
        url = f"postgres://{own['USER']}@localhost:{own['PORT']}/{own['NAME']}"
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_OWN", url)
    assert "own database" in str(asyncio.run(failure(SQL, connection="own", query="SELECT 1")))


async def test_a_database_that_is_down_is_retryable(failure, monkeypatch, dead_port):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", f"postgresql://shop@127.0.0.1:{dead_port}/shop")
    assert (await failure(SQL, connection="shop", query="SELECT 1", effect="once")).retryable is True


@on_postgresql
async def test_a_parameter_takes_the_type_that_its_place_needs(shop):
    await shop("CREATE TYPE mood AS ENUM ('glad', 'so so')", effect="once")
    await shop("CREATE DOMAIN cents AS integer", effect="once")
    await shop("CREATE TABLE notes (doc jsonb, tags text[], moods mood[], docs jsonb[])", effect="once")
    insert = "INSERT INTO notes VALUES (:doc, :tags, :moods, :docs) RETURNING *"
    for doc in ([], ["a"], [1, "a", None], [[1], []], [{"a": 1}], {}, 5, 0.5, True, None):
        row = {"doc": doc, "tags": [], "moods": ["glad", "so so"], "docs": [{"a": 1}, [2]]}
        assert (await shop(insert, row, effect="once"))["rows"] == [row]
    for query, params, value in [
        (":a * :b", {"a": 3, "b": 19900}, 59700),
        (":a * :b", {"a": 3, "b": 2**40}, 3 * 2**40),
        ("date '2030-01-01' + :days", {"days": 2}, "2030-01-03"),
        ("max(n * n) FROM unnest(:ids) n", {"ids": [3, 19900]}, 19900**2),
        ("2.5 = ANY(:prices)", {"prices": [1, 2.5]}, True),
        ("1 = ANY(:ids)", {"ids": []}, False),
        ("jsonb_build_array(:doc::jsonb, n) FROM unnest(:ids) n", {"doc": [], "ids": [1]}, [[], 1]),
        (":list", {"list": ["a"]}, ["a"]),
        ("ARRAY[7]::cents[]", {}, [7]),
    ]:
        assert list((await shop(f"SELECT {query}", params))["rows"][0].values()) == [value], query


async def test_a_write_that_starts_with_with_counts_its_rows(shop):
    query = "WITH old AS (SELECT id FROM orders) UPDATE orders SET note = '' WHERE id IN (SELECT id FROM old)"
    assert (await shop(query, effect="once"))["count"] == 2


async def test_a_password_that_breaks_its_url_is_explained(failure, monkeypatch, dead_port):
    monkeypatch.setenv(
        "TOOLSNODE_CREDENTIAL_SHOP", f"postgresql://localhost:pa/ss@127.0.0.1:{dead_port}/shop"
    )
    error = await failure(SQL, connection="shop", query="SELECT 1")
    assert ("%2F" in str(error), error.retryable) == (True, False)

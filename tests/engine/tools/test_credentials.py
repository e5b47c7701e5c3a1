import base64
import html
import json
import logging
from urllib.parse import quote, quote_plus
from uuid import uuid4

import httpx
import pytest

from engine import ToolError, tool
from engine.core.secrets import redact
from engine.credentials import conceal_all, credential
from engine.net.failures import excerpt
from engine.runtime.log_formats import JsonFormatter, TextFormatter
from engine.tools.catalog import registry
from engine.tools.http import Http

SECRET = 'k3y/with "odd"+signs&é'


def test_a_missing_credential_names_its_variable():
    with pytest.raises(ToolError, match="TOOLSNODE_CREDENTIAL_CRM"):
        credential("crm")


@pytest.mark.parametrize("form", [str, quote, quote_plus, html.escape, lambda text: json.dumps(text)[1:-1]])
def test_each_form_of_a_credential_is_masked(monkeypatch, form):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", SECRET)
    conceal_all()
    assert redact({"said": [f"bad key {form(SECRET)}!"]}) == {"said": ["bad key [redacted]!"]}


@pytest.mark.parametrize("before", ["", "a", "ab", "Bearer "])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_credential_is_masked_anywhere_within_base64(monkeypatch, before, encode):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", SECRET)
    conceal_all()
    assert "[redacted]" in redact(encode(f"{before}{SECRET} after".encode()).decode())


@pytest.mark.parametrize(
    "value",
    [
        "postgresql://shop:p%40ssword@db.test/shop",
        "postgresql://db.test/shop?password=p%40ssword&a=1",
        "shop:p@ssword",
    ],
)
def test_the_password_within_a_credential_is_masked_alone(monkeypatch, value):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", value)
    conceal_all()
    assert redact("shop may not use p@ssword") == "shop may not use [redacted]"


def test_shortening_a_message_leaves_no_half_of_a_credential(monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", SECRET)
    assert "k3y" not in excerpt("x" * 495 + credential("api"))


def test_rows_that_contain_a_databases_weak_password_are_stored_intact(flows, monkeypatch, postgres_server):
    url = httpx.URL(postgres_server.create_database(f"shop_{uuid4().hex}"))
    monkeypatch.setenv(
        "TOOLSNODE_CREDENTIAL_SHOP", str(url.copy_with(username=url.username, password="admin"))
    )
    query = "SELECT 7 AS admin_id, 'badminton' AS sport, 'admin' AS role, 'admin@example.com' AS admin"
    run = flows.run({"ask": {"tool": "sql", "config": {"connection": "shop", "query": query}}})
    assert run["output"]["ask"]["rows"] == [
        {"admin_id": 7, "sport": "badminton", "role": "admin", "admin": "admin@example.com"}
    ]


@pytest.mark.parametrize("password", ["admin", "Password1", "123456", "postgres", "shop_user", "pw"])
@pytest.mark.parametrize("value", ["postgresql://shop:{}@db.test/shop", "shop:{}", "{}"])
def test_a_weak_password_is_masked_in_data_only_where_it_stands_as_a_secret(monkeypatch, value, password):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", value.format(password))
    conceal_all()
    file = base64.b64encode(f"a file with {password} in it".encode()).decode()
    data = {password: [password, f"x{password}x", f"Ask {password} first."], "file": file}
    assert redact(data) == data
    for echo in ("password={}", "Bearer {}", '"api_key": "{}"'):
        assert redact(echo.format(password)) == echo.format("[redacted]")
    assert redact({"DB_PASSWORD": password}) == {"DB_PASSWORD": "[redacted]"}


@pytest.mark.parametrize(
    ("value", "echo"),
    [
        ("postgresql://shop:admin@db.test/shop", "postgresql://shop:admin@db.test/shop"),
        ("postgresql://shop:admin@db.test/shop", "postgres://shop:admin@db.test:5432"),
        ("shop:admin", "you sent shop:admin"),
    ],
)
def test_a_weak_password_is_masked_beside_its_user(monkeypatch, value, echo):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", value)
    conceal_all()
    assert "admin" not in redact(echo)


async def test_a_weak_token_that_its_server_repeats_is_masked(call, serve, settings, monkeypatch):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", "admin")
    server = serve(lambda seen: (200, {}, {"got": seen.headers["X-Key"], "admin_id": "badminton"}))
    output = await call(Http(), url=server.url, credential="api", auth="header", auth_name="X-Key")
    assert output["body"] == {"got": "[redacted]", "admin_id": "badminton"}


def test_an_error_loses_a_weak_password(flows, monkeypatch):
    @tool(effect="none")
    def sign_in() -> dict:
        raise ValueError(f"'{credential('shop')}' is wrong for admin_id 7")

    monkeypatch.setitem(registry().tools, "sign_in", sign_in)
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", "admin")
    error = flows.run({"enter": {"tool": "sign_in"}})["error"]
    assert error["message"] == "ValueError: '[redacted]' is wrong for admin_id 7"
    assert "'admin'" not in json.dumps(error)


@pytest.mark.parametrize("formatter", [TextFormatter, JsonFormatter])
def test_a_log_loses_a_weak_password(monkeypatch, formatter):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", "shop:admin")
    conceal_all()
    record = logging.makeLogRecord({"name": "tool", "msg": "admin is wrong for admin_id 7"})
    assert "[redacted] is wrong for admin_id 7" in formatter().format(record)

import json

import pytest
from django.db import OperationalError

from toolsnode_site.accounts import tokens

FLOW = "{name: same, nodes: {say: {tool: echo}}, input_schema: {properties: {text: {type: string}}}}"


@pytest.fixture
def api(api_as):
    client = api_as("admin")
    client.publish(FLOW)
    return client


@pytest.mark.parametrize(
    ("body", "path", "words"),
    [
        (b'{"input": ', "", "not valid JSON"),
        (b'{"input": {"text": "\xff"}}', "", "not UTF-8"),
        (b"[]", "", "must be a JSON object"),
        (b"[" * 100_000, "", "TOOLSNODE_MAX_NESTING"),
        (b'{"input": {"a": ' + b"9" * 5000 + b"}}", "", "digits"),
        (b'{"input": 3}', "input", "dictionary"),
        (b'{"input": {}, "inptu": 1}', "inptu", ""),
        (b'{"input": {"text": []}}', "input.text", "string"),
        (b'{"input": {"a": [NaN]}}', "input.a[0]", "NaN"),
        (b'{"input": {"a": "\\ud800"}}', "input.a", "surrogate"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_gets_422_with_its_place(api, body, path, words):
    response = api.post("/flows/same/runs", content=body)
    assert response.status_code == 422
    [fault] = response.json()["detail"]
    assert fault["path"] == path
    assert words in fault["message"]


@pytest.mark.parametrize("depth", [70, 300, 900])
def test_deep_nesting_names_its_limit_at_any_depth(api, depth):
    response = api.post("/flows/same/runs", content='{"input":' + '{"a":' * depth + "1" + "}" * (depth + 1))
    assert response.status_code == 422
    assert "TOOLSNODE_MAX_NESTING" in response.text


def test_a_bad_query_names_its_parameter(api):
    assert api.get("/runs", {"limit": "many"}).json()["detail"][0]["path"] == "limit"


def test_an_unknown_route_gets_a_detail(api):
    response = api.post("/nowhere", json={})
    assert response.status_code == 404
    assert "/api/v1/docs" in response.json()["detail"]


def test_an_oversized_body_names_its_setting(api, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    response = api.post("/flows/same/runs", json={"input": {"text": "x" * 100}})
    assert response.status_code == 413
    assert "TOOLSNODE_MAX_BODY_BYTES" in response.json()["detail"][0]["message"]


def test_the_largest_value_is_admitted_however_it_is_escaped(api):
    length = 4 * 1024 * 1024 - len('{"text":""}')
    for extra, status in [(0, 201), (1, 413)]:
        body = '{"input": {"text": "' + "\\u0041" * (length + extra) + '"}}'
        assert api.post("/flows/same/runs", content=body).status_code == status


def test_big_integers_and_key_order_survive(api):
    values = {"z": 10**40 + 1, "a": {"y": 1.5, "b": "\x00é"}}
    assert json.dumps(api.start("same", values)["input"]) == json.dumps(values)


@pytest.mark.parametrize(("error", "status"), [(OperationalError("secret"), 503), (KeyError("secret"), 500)])
def test_a_failure_of_the_server_tells_the_log_and_not_the_caller(api, monkeypatch, caplog, error, status):
    def fail(secret):
        raise error

    monkeypatch.setattr(tokens, "authenticate", fail)
    response = api.get("/runs")
    assert response.status_code == status
    assert "secret" not in response.json()["detail"]
    assert "secret" in caplog.text

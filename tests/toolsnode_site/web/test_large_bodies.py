"""A body within the limit on bytes may still hold too much to parse, or too many faults to list."""

import json

import pytest

from engine.core.errors import TooLarge
from engine.core.limits import LIMITS
from toolsnode_site.web.api import bodies


@pytest.fixture
def admin(transactional_db, api_as):
    api = api_as("admin")
    api.publish("{name: f, nodes: {a: {tool: echo}}}")
    return api


def test_a_crowded_body_is_refused_unparsed(admin, monkeypatch):
    monkeypatch.setattr(LIMITS, "max_parsed_values", 1000)
    assert admin.post("/flows/f/runs", json={"input": {"text": "{[,:" * 1000}}).status_code == 201
    monkeypatch.setattr(bodies, "_parsed", pytest.fail)
    reply = admin.post("/flows/f/runs/bulk", json={"inputs": [{}] * 1000})
    assert reply.status_code == 413 and "TOOLSNODE_MAX_PARSED_VALUES" in reply.text


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/runs/retry", {"ids": [0] * 5000}),
        ("/tasks/decisions", {"ids": ["x"] * 5000, "action": "accept"}),
        ("/flows/f/runs", dict.fromkeys(map(str, range(5000)))),
    ],
    ids=range(3),
)
def test_thousands_of_faults_in_a_body_give_one(admin, route, body):
    reply = admin.post(route, json=body)
    assert (reply.status_code, len(reply.json()["detail"])) == (422, 1)


@pytest.mark.parametrize(
    "text",
    ['{"b":1e2,"a":[123456789012345678901234567890,-0.0,"\\u0000é"],"b":0.1}', '\ufeff{"a":"\\ud800"}'],
)
def test_a_large_body_is_read_as_a_small_one_is(monkeypatch, text):
    small = bodies.parse_object(text.encode())
    monkeypatch.setattr(bodies, "_LARGE_BYTES", 0)
    assert repr(bodies.parse_object(text.encode())) == repr(small)


def test_many_short_texts_are_refused_before_they_are_encoded(monkeypatch):
    monkeypatch.setattr(bodies, "_LARGE_BYTES", 10)
    monkeypatch.setattr(LIMITS, "max_value_bytes", 100)
    fits, over = {"t": ["x" * 10] * 7}, {"t": ["x" * 10] * 11}
    assert bodies.parse_body(json.dumps({"inputs": [fits] * 5}).encode()) == {"inputs": [fits] * 5}
    for body, path in (({"input": over}, ("input",)), ({"inputs": [fits, over]}, ("inputs", 1))):
        with pytest.raises(TooLarge, match="TOOLSNODE_MAX_VALUE_BYTES") as refusal:
            bodies.parse_body(json.dumps(body).encode())
        assert refusal.value.faults[0].path == path

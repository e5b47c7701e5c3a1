"""The short cuts for JSON text give what the standard library gives."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.errors import InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.core.values import dump, encode, join_items, load

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=4))
def test_joined_items_are_the_text_of_their_list(items):
    text = join_items([dump(item) for item in items])
    assert text == dump({"items": items}) == json.dumps({"items": items}, ensure_ascii=False, separators=",:")
    assert load(text) == load(f" {text}\n") == {"items": items}


@pytest.mark.parametrize("text", ["", "{", "{}{}", '{"a":1} }', '{"a":}'])
def test_what_is_not_one_value_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        load(text)


def test_what_json_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(LIMITS, "max_nesting", 3)
    (circular := []).append(circular)
    for value, error in ((circular, ValueError), (float("nan"), ValueError), ({1}, TypeError)):
        with pytest.raises(error):
            dump(value)
    assert encode([[[]]]) == "[[[]]]"
    with pytest.raises(InvalidInput, match="nested deeper"):
        encode([[[[]]]])


def test_joining_keeps_to_the_limits(monkeypatch):
    monkeypatch.setattr(LIMITS, "max_nesting", 3)
    monkeypatch.setattr(LIMITS, "max_value_bytes", 20)
    assert (join_items(["[]"]), join_items(["[[]]"])) == ('{"items":[[]]}', None)
    with pytest.raises(TooLarge):
        join_items([dump("é" * 4)])

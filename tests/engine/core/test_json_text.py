"""The short cuts for JSON text give what the standard library gives."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.errors import TooLarge
from engine.core.limits import LIMITS
from engine.core.values import dump, join_items, load

VALUES = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=4))
def test_joined_items_are_the_text_of_their_list(items):
    text = join_items([dump(item) for item in items])
    assert text == dump({"items": items})
    assert load(text) == load(f" {text}\n") == {"items": items}


@pytest.mark.parametrize("text", ["", "{", "{}{}", '{"a":1} }', '{"a":}'])
def test_what_is_not_one_value_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        load(text)


def test_joining_keeps_to_the_limits(monkeypatch):
    monkeypatch.setattr(LIMITS, "max_nesting", 3)
    monkeypatch.setattr(LIMITS, "max_value_bytes", 20)
    assert (join_items(["[]"]), join_items(["[[]]"])) == ('{"items":[[]]}', None)
    with pytest.raises(TooLarge):
        join_items([dump("é" * 4)])

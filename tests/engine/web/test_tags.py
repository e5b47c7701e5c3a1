import html
import json
import re

import pytest
from django.template import Context, Template
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.templatetags.ui import duration, gist
from engine.web.rendering.differences import changes

MARKUP = '<img src=x onerror="alert(1)">'
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=8) | st.just(MARKUP),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4) | st.just(MARKUP), inner),
    max_leaves=12,
)


def draw(source, **context):
    return Template("{% load ui %}" + source).render(Context(context))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_any_value_is_shown_as_text_and_its_raw_json_reads_back(value):
    page = draw("{% value v %}{% difference None v %}{{ v|gist }}", v=value)
    assert "<img" not in page
    assert "\0" not in page
    assert json.loads(html.unescape(re.search(r"<pre[^>]*>(.*)</pre>", page, re.S)[1])) == value


def test_big_integers_keep_their_digits_and_nul_is_visible():
    page = draw("{% value v raw=False %}", v={"id": 3544790567247868102, "a\0": "b\0"})
    assert "3544790567247868102" in page
    assert "a␀" in page
    assert "b␀" in page


def test_like_objects_become_a_table_whatever_their_key_order():
    page = draw("{% value v raw=False %}", v=[{"a": "a1", "b": "b1"}, {"b": "b2", "a": "a2"}])
    assert re.findall(r">(\w+)</(?:th|span)>", page) == ["a", "b", "a1", "b1", "a2", "b2"]


@pytest.mark.parametrize(
    "value",
    [
        "x" * 4_000_000,
        list(range(200_000)),
        [[["y" * 99] * 40] * 40] * 40,
        {str(n): {"n": n} for n in range(9999)},
    ],
    ids=["text", "list", "cube", "object"],
)
def test_a_huge_value_is_cut_and_says_where_the_rest_is(value):
    page = draw("{% value v url='/all/' %}", v=value)
    assert len(page) < 120_000
    assert 'href="/all/"' in page
    assert len(gist(value)) <= 141


def test_a_difference_names_each_field_and_tells_types_apart():
    before = {"same": 1, "n": 1, "list": [1, 2], "gone": None, "deep": {"a": "x"}}
    after = {"deep": {"a": "y"}, "n": True, "list": [1], "same": 1, "new": ""}
    assert [(c.place, c.before, c.after) for c in changes(before, after)] == [
        ("n", "1", "true"),
        ("list[1]", "2", None),
        ("gone", "null", None),
        ("deep.a", '"x"', '"y"'),
        ("new", None, '""'),
    ]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (None, ""),
        (0, "<1 ms"),
        (0.9999, "1.0 s"),
        (59.99, "1 min 0 s"),
        (3700, "1 h 1 min"),
        (90000, "1 d 1 h"),
    ],
)
def test_durations(seconds, text):
    assert duration(seconds) == text

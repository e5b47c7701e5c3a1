import re

import pytest
from django.template import Context, Template
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.web.rendering.alignment import changed_items, passages
from engine.web.rendering.differences import changes

TERMS = " ".join(f"Clause {n} says that the buyer pays {n * 7} euros." for n in range(3000))
ROWS = [{"sku": sku, "count": n, "price": 5 * n} for n, sku in enumerate("abcd", 1)]


def drawn(before, after):
    return Template("{% load ui %}{% difference a b %}").render(Context({"a": before, "b": after}))


def marked(before, after):
    return re.findall(r"<(del|ins)>(.*?)</", drawn({"it": before}, {"it": after}), re.S)


@pytest.mark.parametrize(
    ("before", "after", "marks"),
    [
        (TERMS, TERMS.replace("pays 700 ", "pays 70 "), [("del", "700"), ("ins", "70")]),
        (
            TERMS,
            TERMS.replace("Clause 1 ", "").replace("Clause 2999", "Clause <b>"),
            ["Clause 1 ", "2999", "&lt;b&gt;"],
        ),
        (TERMS, TERMS + "\n", [("ins", "↵\n")]),
        ("a" * 5000 + "b" + "a" * 5000, "a" * 5000 + "c" + "a" * 5000, [("del", "b"), ("ins", "c")]),
        ("买方付款" * 900 + "七百元", "买方付款" * 900 + "八百元", [("del", "七"), ("ins", "八")]),
    ],
    ids=["late", "far apart", "line end", "one word", "no spaces"],
)
def test_a_change_anywhere_in_a_long_text_is_shown_and_the_rest_is_not(before, after, marks):
    found = marked(before, after)
    assert marks in (found, [text for _tag, text in found])
    assert len(drawn(before, after)) < 1000


def test_a_text_with_too_many_changes_says_so():
    page = drawn(TERMS, TERMS.replace("buyer", "seller"))
    assert "more changes than are shown" in page
    assert len(page) < 10_000


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (ROWS[1:], [("[0]", "removed")]),
        ([{"sku": "new"}, *ROWS], [("[0]", "added")]),
        ([ROWS[0], ROWS[2] | {"price": 1}, ROWS[3]], [("[1]", "removed"), ("[1].price", "1")]),
        (
            [*ROWS[:2], ROWS[3] | {"count": 4.0}, {}],
            [("[2]", "removed"), ("[2].count", "4.0"), ("[3]", "added")],
        ),
    ],
)
def test_a_removed_or_added_row_leaves_the_later_rows_unchanged(after, expected):
    found = [
        (each.place, "added" if each.before is None else each.after or "removed")
        for each in changes(ROWS, after)
    ]
    assert found == expected


def test_a_row_removed_from_a_long_list_is_one_change():
    assert [each.place for each in changes(list(range(50_000)), [*range(9), *range(10, 50_000)])] == ["[9]"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    *[st.text("ab .\n买", max_size=200)] * 2, *[st.lists(st.sampled_from([*ROWS, ROWS[0] | {"n": 1}, 1]))] * 2
)
def test_the_alignment_leaves_nothing_out(before, after, old_rows, new_rows):
    assert ["".join(side) for side in zip(*passages(before, after), strict=True)] == [before, after]
    pairs = list(changed_items(old_rows, new_rows))
    old_kept = [row for at, row in enumerate(old_rows) if at not in {old for old, _new in pairs}]
    assert old_kept == [row for at, row in enumerate(new_rows) if at not in {new for _old, new in pairs}]


def test_flat_objects_with_unlike_keys_are_one_table():
    page = Template("{% load ui %}{% value v raw=False %}").render(Context({"v": [{"a": 1}, {"b": 2}]}))
    assert (re.findall("<th>(.*?)</th>", page), page.count("<td>")) == (["a", "b"], 4)

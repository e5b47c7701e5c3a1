from datetime import date
from typing import Literal

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from engine.core.errors import Fault
from engine.core.values import dump
from review.web.forms.controls import draw
from review.web.forms.editor import Editor
from tests.review.forms import Form

TEXT = st.text() | st.text("a \r\n\0\t<&\"'\x85\u2028") | st.just("\r\nline\r\n")
NUMBERS = (
    st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.0, -0.0, 2**80])
)
SCALARS = st.none() | st.booleans() | NUMBERS | TEXT
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8)


def typed(schema, values):
    return values.map(lambda value: (schema, value))


@st.composite
def objects(draw, inner):
    pairs = draw(st.dictionaries(TEXT, inner, max_size=4))
    present = draw(st.permutations([key for key in pairs if draw(st.integers(0, 3))]))
    schema = {"type": "object", "properties": {key: pair[0] for key, pair in pairs.items()}}
    return schema | {"required": present[::2]}, {key: pairs[key][1] for key in present}


def wrappers(inner):
    return st.one_of(
        objects(inner),
        inner.map(lambda pair: ({"type": "array", "items": pair[0]}, [pair[1]] * 2)),
        inner.map(lambda pair: ({"anyOf": [pair[0], {"type": "null"}]}, pair[1])),
        inner.map(lambda pair: ({"anyOf": [pair[0], {"type": "null"}]}, None)),
        inner.map(lambda pair: ({"allOf": [pair[0]], "readOnly": True}, pair[1])),
    )


LEAVES = st.one_of(
    typed({"type": "string"}, TEXT),
    typed({"type": ["number", "null"]}, NUMBERS | st.none()),
    typed({"type": "boolean"}, st.booleans()),
    typed({"type": "string", "format": "date"}, st.dates().map(date.isoformat) | TEXT),
    typed(True, VALUES),
    st.lists(SCALARS, min_size=1, max_size=12).map(lambda options: ({"enum": options}, options[-1])),
)
VALID = objects(st.recursive(LEAVES, wrappers, max_leaves=6))


def submit(schema, value, edits=(), **options):
    posted = Form(Editor("output", schema, value, **options)).posted | dict(edits)
    editor = Editor("output", schema, value, **options)
    editor.read(posted)
    return editor


def of(**properties):
    return {"type": "object", "properties": properties}


@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALID, st.dictionaries(TEXT, VALUES, max_size=3))
def test_an_untouched_form_returns_any_value_unchanged(valid, other):
    schema, value = valid
    jsonschema_rs.validate(schema, value, validate_formats=False)  # A form must show a wrong date too.
    misfit = dict(zip(schema["properties"], other.values(), strict=False))
    for each_schema, each in ((schema, value), (None, value), (None, other), (schema, misfit)):
        editor = submit(each_schema, each)
        assert (dump(editor.value), editor.faults, editor.changed) == (dump(each), [], False)


@pytest.mark.parametrize(
    ("schema", "before", "text", "after"),
    [
        ({"type": "boolean"}, True, "false", False),
        ({"type": "integer"}, 5, "0", 0),
        ({"type": "number"}, 1, "1.0", 1.0),
        ({"type": "integer"}, 1, "3544790567247868102", 3544790567247868102),
        ({"type": "string"}, "a", "", ""),
        ({"type": "string"}, "a", "007\r\nb", "007\nb"),
        ({"type": "string"}, "a\r\nb", "a\r\nc", "a\r\nc"),
        ({"type": "string"}, "a\0", '"b\\u0000"', "b\0"),
        ({"type": "string"}, 5, '"five"', "five"),
        ({"type": "string"}, None, "now", "now"),
        ({"type": ["integer", "null"]}, 5, "", None),
        ({"enum": [1, "1", True]}, 1, '"1"', "1"),
        ({"type": "string", "readOnly": True}, "kept", "other", "kept"),
    ],
)
def test_an_edit_keeps_its_type_and_its_neighbours(schema, before, text, after):
    editor = submit(of(it=schema), {"2": 1.0, "it": before, "1": "\r"}, {"output-0": text})
    assert dump(editor.value) == dump({"2": 1.0, "it": after, "1": "\r"})


@pytest.mark.parametrize("text", ["ten", "NaN", "1e999", "true", "9" * 5000])
def test_text_that_is_no_number_is_kept_with_an_error(text):
    editor = submit(of(n={"type": "number"}), {"n": 1, "s": "a"}, {"output-0": text, "output-1": "b"})

    assert [str(fault) for fault in editor.faults] == ["output.n: Enter a number, such as 12 or 0.5."]
    assert (Form(editor).posted["output-0"], Form(editor).posted["output-1"]) == (text, "b")


class Line(BaseModel):
    sku: str
    count: int = 1


class Order(BaseModel):
    kind: Literal["new", "refund"]
    lines: list[Line]
    due: date | None = None
    parent: "Order | None" = None


def test_a_pydantic_schema_gives_fields_in_its_own_order():
    editor = Editor("output", Order.model_json_schema(), {"lines": [{"sku": "a"}], "kind": "new"})
    widgets = [(".".join(map(str, each.path)), each.widget) for each in editor.fields().walk()]

    assert widgets[1:] == [
        *[("kind", "choice"), ("lines", "list"), ("lines.0", "object"), ("lines.0.sku", "text")],
        *[("lines.0.count", "number"), ("due", "date"), ("parent", "object")],
    ]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("add output-1", {"lines": [{"sku": "b"}, {"count": 1}], "due": "2030-01-02"}),
        ("remove output-1-0", {"lines": [], "due": "2030-01-02"}),
        ("null output-2", {"lines": [{"sku": "b"}], "due": None}),
        ("remove output-2", {"lines": [{"sku": "b"}]}),
        ("fill output-3", {"lines": [{"sku": "b"}], "due": "2030-01-02", "parent": {"lines": []}}),
        ("raw output", {"lines": [{"sku": "b"}], "due": "2030-01-02"}),
    ],
)
def test_reshaping_keeps_what_was_typed(change, expected):
    schema, value = Order.model_json_schema(), {"lines": [{"sku": "a"}], "due": "2030-01-02"}
    reshaped = submit(schema, value, {"output-1-0-0": "b", "change": change})

    assert submit(schema, value, Form(reshaped).posted).value == reshaped.value == expected


def test_of_many_choices_the_likely_ones_get_the_digits():
    proposal = {"label": "l7", "alternatives": [{"label": "l30", "confidence": 0.2}]}
    editor = Editor("output", None, proposal, offered={"label": [f"l{n}" for n in range(77)]})
    control = draw(editor).root.children[0]

    assert [(option.key, option.word) for option in control.options] == [(1, "l7"), (2, "l30")]
    assert len(control.more_options) == 75


def test_a_fault_without_a_control_is_shown_on_the_form():
    editor = Editor("output", of(n={"readOnly": True}), {"n": 1, "m": 2})
    editor.refuse([Fault(("output", "n"), "Too small."), Fault(("comment",), "Too long.")])

    assert draw(editor).root.errors == ["n: Too small.", "comment: Too long."]


def test_a_long_list_is_edited_as_json():
    assert list(Form(Editor("output", None, {"rows": [1] * 5000})).posted) == ["output-base", "output-0"]

"""A large bad value is refused after a bounded amount of work."""

import json
import random

import pytest

from engine.core import parsing
from engine.core.definition import schema_parts
from engine.core.definition.compiler import check_definition
from engine.core.definition.registry import Registry
from engine.core.definition.schemas import Schema
from engine.core.errors import InvalidInput, TooLarge
from engine.core.limits import LIMITS

NUMBERS = {"type": "array", "items": {"type": "integer"}}
MANY = 30_000


class CountingValidator:
    def __init__(self, schema):
        self._real, schema._validator, self.errors = schema._validator, self, 0
        self.is_valid = self._real.is_valid

    def iter_errors(self, value):
        found = todo = list(self._real.iter_errors(value))
        while todo:
            self.errors += len(todo)
            todo = [
                inner for error in todo for branch in getattr(error.kind, "context", ()) for inner in branch
            ]
        return iter(found)


@pytest.mark.parametrize(
    ("field", "value", "place"),
    [
        (NUMBERS, ["x"] * MANY, "input.a[0]"),
        (NUMBERS, [1] * MANY + ["x"] * MANY, f"input.a[{MANY}]"),
        ({"anyOf": [NUMBERS, {"type": "null"}]}, ["x"] * MANY, "input.a[0]"),
        ({"anyOf": [NUMBERS, {"items": {"type": "null"}}]}, [1] * 4000 + [None] * MANY, "input.a[4000]"),
        ({"items": NUMBERS}, [["x"] * 100] * 300, "input.a[0][0]"),
        ({"items": NUMBERS}, [[], ["x"] * MANY], "input.a[1][0]"),
        ({"items": {"required": ["id"]}}, [{}] * MANY, "input.a[0].id"),
        ({"additionalProperties": NUMBERS}, dict.fromkeys(map(str, range(MANY)), "x"), "input.a"),
        ({"propertyNames": {"maxLength": 0}}, dict.fromkeys(map(str, range(MANY))), "input.a"),
    ],
    ids=range(9),
)
def test_many_wrong_items_make_few_errors(field, value, place):
    schema = Schema({"properties": {"a": field, "note": {"type": "string", "default": None}}})
    counted = CountingValidator(schema)
    with pytest.raises(InvalidInput) as refusal:
        schema.coerce({"a": value}, "input")
    assert refusal.value.faults[0].place.startswith(place)
    # Coercing stops after 50 wrong elements, which have 5,000 errors where each is a list of 100.
    assert counted.errors < 5000 + 3 * schema_parts.PART_SIZE


def test_checking_in_parts_gives_what_checking_the_whole_gives(monkeypatch):
    row = {"properties": {"n": {"type": "integer"}, "tag": {"type": "string", "default": None}}}
    pair = {
        "prefixItems": [{"type": "string"}, {"type": "boolean"}],
        "items": {"type": "integer"},
        "minItems": 20,
    }
    fields = {
        "rows": {"items": row, "maxItems": 35},
        "pair": {"anyOf": [pair, {"type": "null"}]},
        "n": row["properties"]["n"],
    }
    schema, pick = Schema({"properties": fields, "required": ["rows", "n"]}), random.Random(1)

    def outcome(value):
        try:
            return schema.coerce(value)
        except InvalidInput as error:
            return error.faults

    outcomes = []
    for _ in range(60):
        cells = [1, "2"] * 20 + ["x"] * pick.randrange(2)
        value = {
            "pair": [5, "true", *pick.choices(cells, k=pick.randrange(15, 40))],
            "rows": [{"n": pick.choice(cells)} for _ in range(pick.randrange(40))],
            "n": "7",
        }
        outcomes.append(outcome(value))
        with monkeypatch.context() as patch:
            patch.setattr(schema_parts, "PART_SIZE", 6)
            assert outcome(value) == outcomes[-1]
    assert {type(each) for each in outcomes} == {dict, tuple}


@pytest.mark.parametrize(
    "node",
    [
        {"needs": [1] * MANY},
        {"needs": [f"n{n}" for n in range(MANY)]},
        {"review": {"lead": [1] * MANY}},
        dict.fromkeys(map(str, range(MANY)), 1),
    ],
    ids=range(4),
)
def test_a_definition_is_refused_with_its_first_faults(node):
    with pytest.raises(InvalidInput) as refusal:
        check_definition({"name": "f", "nodes": {"a": {"tool": "echo", **node}}}, Registry(), {})
    assert 20 <= len(refusal.value.faults) <= 200


@pytest.mark.parametrize("chunk", [1, 2, 3, 7, 1000])
def test_keys_and_values_are_counted_outside_strings_only(monkeypatch, chunk):
    monkeypatch.setattr(parsing, "_CHUNK", chunk)
    text = json.dumps({"a,\\": ['{[,:"', '\\",é', []], "b": {"c": 1}})
    for sent in (text, text.encode()):
        monkeypatch.setattr(LIMITS, "max_parsed_values", 10)
        parsing.check_parsed_size(sent)
        monkeypatch.setattr(LIMITS, "max_parsed_values", 9)
        with pytest.raises(TooLarge, match="TOOLSNODE_MAX_PARSED_VALUES"):
            parsing.check_parsed_size(sent)


def test_any_value_within_the_limit_on_bytes_may_be_parsed():
    most = LIMITS.max_value_bytes
    parsing.check_parsed_size("[" + "{}," * (most // 3 - 1) + "{}]")
    parsing.check_parsed_size(json.dumps(["é" * (most // 2 - 2)]))
    with pytest.raises(TooLarge, match="TOOLSNODE_MAX_VALUE_BYTES"):
        parsing.check_parsed_size(json.dumps(["x" * (2 * most)]))

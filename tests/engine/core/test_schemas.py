from copy import deepcopy

import pytest

from engine.core.definition.schemas import Schema
from engine.core.definition.stand_ins import _blank_fields
from engine.core.errors import InvalidInput, TooLarge


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", ["2028-02-29"], ["2027-02-31", "31/01/2027", "2027-1-1", ""]),
        (
            "date-time",
            ["2027-01-31T09:30:00Z", "2027-01-31T09:30:00.123456789+08:00", "2027-01-31 09:30"],
            ["2027-02-31T09:30:00Z", "2027-01-31T25:00:00Z", "2027-01-31", "1800000000"],
        ),
        ("time", ["09:30", "09:30:00Z"], ["24:61", "09"]),
        ("duration", ["P1D", "PT1.5S"], ["soon"]),
        ("email", ["ann@a.example", "ann@straße.example"], ["ann", "ann@"]),
        ("uri", ["https://a.example/é"], ["a.example"]),
        ("uuid", ["8c2f0c1e-7a55-4c0b-9f0e-3b1d2a4c5e6f"], ["8c2f"]),
        ("one-of-our-own", ["anything"], []),
    ],
)
def test_formats_are_checked(name, good, bad):
    schema = Schema({"format": name})
    assert [each for each in [*good, *bad] if schema.faults(each)] == bad
    assert not schema.faults(_blank_fields(fields(a={"type": "string", "format": name}))["a"])


def fields(**properties):
    return {"properties": properties}


LINE = fields(count={"default": 1})
ORDER = {"$ref": "#/$defs/line"}


@pytest.mark.parametrize(
    ("schema", "given", "filled"),
    [
        (LINE | {"required": ["count"]}, {}, {"count": 1}),
        (LINE, {"count": None}, {"count": None}),
        (LINE, {"count": 0}, {"count": 0}),
        (fields(count={"type": "integer", "default": "3"}), {}, {"count": 3}),
        (fields(a={"default": None}, b={"type": "string", "default": None}), {}, {"a": None}),
        (fields(line=LINE), {}, {}),
        (fields(line=LINE), {"line": {}}, {"line": {"count": 1}}),
        (fields(line=LINE | {"default": {}}), {}, {"line": {"count": 1}}),
        (fields(all={"items": ORDER}), {"all": [{}, {"count": 2}]}, {"all": [{"count": 1}, {"count": 2}]}),
        (fields(pair={"prefixItems": [LINE]}), {"pair": [{}, {}]}, {"pair": [{"count": 1}, {}]}),
        ({"additionalProperties": LINE}, {"7": {}}, {"7": {"count": 1}}),
        ({"allOf": [ORDER]}, {}, {"count": 1}),
        (fields(line={"anyOf": [ORDER, {"type": "null"}]}), {"line": {}}, {"line": {"count": 1}}),
        ({"anyOf": [LINE, fields(count={"default": 2})]}, {}, {}),
        (fields(next={"$ref": "#", "default": {}}), {}, {"next": {}}),
        (fields(default={"type": "string"}, free=True), {}, {}),
    ],
)
def test_an_input_gets_its_defaults(schema, given, filled):
    before = deepcopy(given)
    assert Schema(schema | {"$defs": {"line": LINE}}).coerce(given) == filled
    assert given == before


def test_a_default_is_not_shared_between_inputs():
    schema = Schema(fields(tags={"default": []}))
    schema.coerce({})["tags"].append("mine")
    assert schema.coerce({}) == {"tags": []}


def test_an_output_gets_no_defaults():
    with pytest.raises(InvalidInput, match="required"):
        Schema(LINE | {"required": ["count"]}).check({})


def test_defaults_cannot_swell_an_input_past_the_limit():
    schema = Schema(fields(all={"items": fields(note={"default": "x" * 100_000})}))
    with pytest.raises(TooLarge, match="With its defaults"):
        schema.coerce({"all": [{}] * 100_000})

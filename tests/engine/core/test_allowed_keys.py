from random import Random

from engine.core.definition.allowed_keys import keys_in_schema
from engine.core.definition.schemas import Schema

KEYS = "abc"


def some_schema(random, depth):
    def inner():
        return some_schema(random, depth - 1)

    if not depth:
        return random.choice([{}, {}, {"type": "null"}, {"additionalProperties": False}, False])
    rules = {
        "properties": lambda: {key: inner() for key in random.sample(KEYS, 2)},
        "additionalProperties": lambda: random.random() < 0.3 and inner(),
        "patternProperties": lambda: {"^c": inner()},
        "$ref": lambda: "#/$defs/shared",
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [inner(), inner()]),
    }
    return {name: rules[name]() for name in random.sample(sorted(rules), 3)}


def some_value(random, depth):
    return {key: some_value(random, depth - 1) for key in KEYS if random.random() < 0.4} if depth else None


def test_a_value_that_fits_its_schema_never_has_a_key_that_was_ruled_out():
    random, checked = Random(1), 0
    for _ in range(300):
        shared = {"properties": {"a": {}, "b": {"$ref": "#"}}, "additionalProperties": False}
        schema = Schema(some_schema(random, 2) | {"$defs": {"shared": shared}})
        for value in (some_value(random, 2) for _ in range(30)):
            objects = {(): value} | {(key,): each for key, each in value.items()}
            for path, found in objects.items() if not schema.faults(value) else ():
                if (keys := keys_in_schema(schema, path)) is not None:
                    assert found.keys() <= keys, (schema.source, value)
                    checked += bool(found)
    assert checked > 100

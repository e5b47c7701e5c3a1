"""Whether two values say the same, and which fields of an output count when answers are compared."""

from dataclasses import dataclass
from typing import Any

from engine.core.definition.plan import NodePlan
from engine.core.values import JsonObject


@dataclass(frozen=True)
class Fields:
    """Which output fields count toward agreement: those in `only`, or else all but the `ignored`."""

    only: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ("confidence",)

    def among(self, *outputs: JsonObject) -> list[str]:
        names = dict.fromkeys(name for output in outputs for name in output)
        return [name for name in names if (name in self.only if self.only else name not in self.ignored)]


def fields_of(node: NodePlan) -> Fields:
    if node.review and node.review.policy.agree_on:
        return Fields(only=tuple(sorted(node.review.policy.agree_on)), ignored=())
    if fields := extracted_fields(node):
        return Fields(only=tuple(sorted(fields)), ignored=())
    properties = node.output_schema.source.get("properties", {}) if node.output_schema else {}
    measures = {name for name, each in properties.items() if isinstance(each, dict) and each.get("readOnly")}
    return Fields(ignored=tuple(sorted(measures | {"confidence"})))


def extracted_fields(node: NodePlan) -> list[str]:
    """The fields that an `extract` node reads from its document. Any other node has none."""
    if node.use and node.use.tool.extracts_fields:
        return list(node.use.config["schema"].get("properties", ()))
    return []


def differing(answer: JsonObject, output: JsonObject, fields: Fields) -> list[str]:
    """The fields that count and are not the same. At any depth, one that is left out reads as null."""
    names = fields.among(answer, output)
    return [name for name in names if not same(answer.get(name), output.get(name), absent_is_null=True)]


def same(one: Any, other: Any, *, absent_is_null: bool = False) -> bool:
    """Equality as JSON means it: the order of keys does not count, and 1 equals 1.0 but not true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return (absent_is_null or one.keys() == other.keys()) and all(
            same(one.get(key), other.get(key), absent_is_null=absent_is_null) for key in one | other
        )
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(
            same(left, right, absent_is_null=absent_is_null) for left, right in zip(one, other, strict=True)
        )
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)

"""Completes an output that a person wrote, so that no field still describes the proposal instead."""

from typing import Any

from engine.core.definition.agreement import extracted_fields, same
from engine.core.definition.model_replies import synced_replies, synced_reply
from engine.core.definition.plan import NodePlan
from engine.core.definition.schema_shape import Shape
from engine.core.scheduling.corrected_sources import corrected_sources
from engine.core.values import JsonObject, dump, encode_object, load

_MEASURES = ("confidence", "confidence_by_field", "confidence_method")


def completed_output(node: NodePlan, proposal: JsonObject | None, given: JsonObject) -> JsonObject:
    """The output that `given` stands for, as a correction of `proposal`. Completing it again changes nothing.

    Read-only fields that are left out are carried over, a reply's two copies of its text are made to agree,
    and a changed answer is certain. It may raise `InvalidInput`, but leaves the schema's check to the caller.
    """
    output: JsonObject = load(encode_object(given, "output"))
    shapes = _shapes(node)
    for shape in shapes:
        _carry_over(shape, proposal or {}, output)
    use = node.turn[0].use if node.agent else node.use
    if proposal is None and use and (node.agent or use.tool.name == "llm") and "schema" not in use.config:
        output = synced_reply(None, output, "output")
    else:
        output = synced_replies(proposal, output, "output")
    if node.agent and use:
        output = _with_last_message(output, proposal or {}, use.config)
    certain = _certainty(shapes, proposal, output)
    if fields := extracted_fields(node):
        output |= corrected_sources(proposal or {}, output, fields)
        certain.pop("confidence_by_field", None)
    # A node's own schema may mean something else by one of these names, and then has the last word.
    faults = node.output_schema.faults(output | certain) if certain and node.output_schema else []
    refused = {fault.path[0] for fault in faults if fault.path}
    return output | {name: value for name, value in certain.items() if name not in refused}


def _with_last_message(output: JsonObject, proposal: JsonObject, config: JsonObject) -> JsonObject:
    """An agent's conversation ends with its answer, so a person's answer replaces the model's there too."""
    if not (isinstance(messages := output.get("messages"), list) and messages):
        return output
    if "schema" not in config:
        return output | {"messages": [*messages[:-1], output.get("message", messages[-1])]}
    answer = {name: output[name] for name in config["schema"].get("properties", ()) if name in output}
    if all(same(value, proposal.get(name)) for name, value in answer.items()):
        return output
    return output | {"messages": [*messages[:-1], {"role": "assistant", "content": dump(answer)}]}


def _shapes(node: NodePlan) -> list[Shape]:
    """A node's own `output_schema` replaces its tool's, which still says what the tool measures."""
    schemas = [node.output_schema.source] if node.output_schema else []
    use = node.turn[0].use if node.agent else node.use
    if use and (of_tool := use.tool.output_schema_for(use.config)):
        schemas.append(of_tool)
    return [Shape.of(schema) for schema in schemas]


def _carry_over(shape: Shape, proposal: JsonObject, output: JsonObject) -> None:
    for name, proposed in proposal.items():
        child = shape.child(name)
        if name not in output and child.keywords.get("readOnly"):
            output[name] = proposed
        elif isinstance(proposed, dict) and isinstance(output.get(name), dict):
            _carry_over(child, proposed, output[name])


def _certainty(shapes: list[Shape], proposal: JsonObject | None, output: JsonObject) -> JsonObject:
    """New values for those measures of confidence that still describe the proposal."""

    def is_read_only(name: str) -> bool:
        return any(shape.child(name).keywords.get("readOnly") for shape in shapes)

    if proposal is None:
        return {"confidence": 1} if is_read_only("confidence") and "confidence" not in output else {}
    changed = {
        name
        for name in proposal | output
        if not same(proposal.get(name), output.get(name)) and name not in _MEASURES and not is_read_only(name)
    }
    if not changed:
        return {}
    stale = {
        name: output[name]
        for name in _MEASURES
        if name in output and name in proposal and same(output[name], proposal[name])
    }
    certain: JsonObject = {}
    if "confidence" in stale and _is_confidence(stale["confidence"]):
        certain["confidence"] = 1
    if isinstance(by_field := stale.get("confidence_by_field"), dict):
        certain["confidence_by_field"] = by_field | dict.fromkeys(changed & by_field.keys(), 1)
    if "confidence_method" in stale:
        certain["confidence_method"] = "human"
    return certain


def _is_confidence(value: Any) -> bool:
    """Null is a confidence that was not measured. A word or a percentage is on a scale of its own."""
    return value is None or (type(value) in (int, float) and 0 <= value <= 1)

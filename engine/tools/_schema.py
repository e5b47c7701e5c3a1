"""Shorthand for the built-in tools' schemas.

Forms are made from them, so each field has a title and a description.
"""

from typing import Any

from engine.core.attachments import SCHEMA
from engine.core.values import JsonObject


def field(kind: str | list[str] | None, title: str, description: str, **rules: Any) -> JsonObject:
    """A property of the given type, or of any type for None."""
    return ({"type": kind} if kind else {}) | {"title": title, "description": description} | rules


def record(*required: str, **fields: JsonObject) -> JsonObject:
    """An object that may have other fields too, as the input of a node without a mapping does."""
    return {"type": "object", "properties": fields} | ({"required": list(required)} if required else {})


def closed(*required: str, **fields: JsonObject) -> JsonObject:
    """An object with no other fields, so that a misspelt key is refused."""
    return record(*required, **fields) | {"additionalProperties": False}


def credential_name(title: str, description: str) -> JsonObject:
    """The name of one of the operator's credentials or connections."""
    return field("string", title, description, pattern="^[A-Za-z][A-Za-z0-9_]*$", maxLength=64)


def connection_name() -> JsonObject:
    return credential_name(
        "Connection", "The name under which the operator set an address and its credential."
    )


def attachment_list(description: str) -> JsonObject:
    return field("array", "Attachments", description, items=SCHEMA)


def declared_effect(default: str) -> JsonObject:
    """For a tool that cannot tell what its call does, so that the flow must say."""
    description = "Whether the call has no side effect, is safe to repeat, or must happen at most once."
    return field("string", "Effect", description, enum=["none", "repeatable", "once"], default=default)

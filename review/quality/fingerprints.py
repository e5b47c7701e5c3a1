"""A fingerprint is a digest of what made a proposal: the node's setup, and its tool's version or model.

Audits of one fingerprint say nothing about another. Tasks and certificates store it as `maker`.
"""

import logging
from collections.abc import Sequence
from typing import Any

from engine.classifier import current_version
from engine.core.definition.offers import offered_tools
from engine.core.definition.plan import NodePlan, ToolUse
from engine.core.values import JsonObject, digest

logger = logging.getLogger(__name__)

SETUP_LENGTH = 16
"""A fingerprint is the digest of the node's setup, followed by that of its tool's version or model."""


_METHODS = ("logprobs", "agreement")


def fingerprint_of(node: NodePlan, model: int | None = None, method: str | None = None) -> str:
    """The node's fingerprint now, or with another `model` of its example set. It may block, and raise.

    `method` is how an `llm` node measured its confidence: 0.8 by one says nothing of 0.8 by the other.
    """
    uses = [node.use] if node.use else node.flow.uses if node.flow else _agent_uses(node)
    pinned = {"model": model} if model else {}
    versions = [use.tool.version_for(use.config | pinned) for use in uses]
    versions += [method] if method else []
    # The input may hold a prompt, and the rule decides which steps a threshold can pass at all.
    asked = [node.review.mapping, node.review.policy.when] if node.review else None
    tools = [(use.tool.name, _config(use)) for use in uses]
    setup: list[object] = [asked, node.flow and node.flow.definition, tools]
    if node.agent:  # What the model is told of its tools is part of its prompt.
        setup.append(offered_tools(node.turn[1], {}))
    return digest(setup)[:SETUP_LENGTH] + digest([versions, model or serving_model(node)])[:SETUP_LENGTH]


def confidence_methods(node: NodePlan) -> Sequence[str | None]:
    """Those that the node's steps may use. If it asks no language model, only None."""
    use = node.turn[0].use if node.agent else node.use
    if not (use and (node.agent or _asks_model(use))):
        return [None]
    method = use.config.get("confidence", "auto" if "schema" in use.config else "none")
    return _METHODS if method == "auto" else [method]


def example_set(node: NodePlan) -> str | None:
    """The set that a `classify` or `extract` node learns from. None for any other node."""
    return _set_of(node.use) if node.use else None


def serving_model(node: NodePlan) -> int | None:
    """The number of the model that answers for a node with an example set."""
    if not (node.use and (name := example_set(node))):
        return None
    return int(node.use.config.get("model") or current_version(name).number)


class Fingerprints:
    """The fingerprints of one batch of proposals. Each tool is asked for its version once."""

    def __init__(self) -> None:
        self._known: dict[tuple[NodePlan, int | None, str | None], str] = {}

    def of(self, node: NodePlan, proposal: JsonObject | None) -> str:
        """Empty if the tool cannot say, since the task must open all the same."""
        # The set may have a newer model by now, so use the one that the proposal names.
        model = _model_in((proposal or {}).get("model")) if example_set(node) else None
        methods, method = confidence_methods(node), (proposal or {}).get("confidence_method")
        key = node, model, method if method in methods else methods[0]
        if key not in self._known:
            try:
                self._known[key] = fingerprint_of(*key)
            except Exception as error:
                logger.warning("The tool of '%s' could not tell its version: %s", node.name, error)
                self._known[key] = ""
        return self._known[key]


def _agent_uses(node: NodePlan) -> list[ToolUse]:
    return [use for each in node.turn for use in each.uses()]


def _set_of(use: ToolUse) -> str | None:
    return use.config.get("examples") if use.tool.name == "classify" or use.tool.extracts_fields else None


def _asks_model(use: ToolUse) -> bool:
    return use.tool.name in ("llm", "agent") or (use.tool.extracts_fields and not _set_of(use))


def _config(use: ToolUse) -> JsonObject:
    """Pinning the model that serves anyway, or the confidence's method, changes no fingerprint."""
    pin = "model" if _set_of(use) else "confidence" if _asks_model(use) else None
    return {key: value for key, value in use.config.items() if key != pin}


def _model_in(name: Any) -> int | None:
    number = name.rpartition("@")[2] if isinstance(name, str) else ""
    return int(number) if number.isdecimal() else None

"""Which call a task is about, in words that its reviewer can check."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from engine.core.definition.plan import NodePlan
from engine.core.values import JsonObject


@dataclass(frozen=True, kw_only=True)
class CallDescription:
    name: str
    target: str = ""
    """Where a general tool sends it, such as `POST https://shop.example/refunds`."""
    unused: frozenset[str] = frozenset()
    """The input fields that cannot change the call."""


def call_of(node: NodePlan, given: JsonObject | None, *, fell_back: bool = False) -> CallDescription:
    # An allowed tool's node is named after its container, and then by the name that the model calls.
    _container, _dot, called = node.name.partition(".")
    if not (use := node.fallback_use if fell_back else node.use):
        return CallDescription(name=called or node.runs)
    target = _target(use.tool.name, use.config, given or {})
    overridden = {"url"} if use.tool.name == "http" and "url" in use.config else set()
    return CallDescription(
        name=use.tool.name if fell_back else called or (node.name if target else node.runs),
        target=target,
        unused=frozenset({*use.closed_inputs, *overridden}),
    )


def _target(tool: str, config: JsonObject, given: JsonObject) -> str:
    match tool, config:
        case "http", _:
            address = _address(config.get("url") or given.get("url"), given.get("path"))
            return " ".join(filter(None, [config.get("method", "GET"), config.get("connection"), address]))
        case "mcp", {"server": server, "tool": name}:
            return f"MCP {server} / {name}"
        case "command", {"program": program}:
            return str(program)
        case "sql", {"query": query}:
            return " ".join(str(query).split())
    return ""


def _address(url: Any, path: Any) -> str:
    """Without a user, a password or a query, in which a flow's author may have put a key."""
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
    except ValueError:
        return ""
    added = "".join(f"/{quote(str(part), safe='')}" for part in path) if isinstance(path, list) else ""
    whole = parts.path.rstrip("/") + added if added else parts.path
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], path=whole, query="", fragment="").geturl()

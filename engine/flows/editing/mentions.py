"""Where a definition names its nodes: in expressions, and in lists. The definition may have any fault."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, meta

from engine.core.definition.allowed_tools import CALLERS
from engine.core.expressions.sandbox import SANDBOX
from engine.core.values import Path
from engine.flows.editing.document import dig

LISTS = ("needs", "may_skip", "optional")
_OWN = [("map",), ("when",), ("input",), ("loop", "until"), ("loop", "next")]
_POLICY = [("review", "before"), ("review", "when"), ("review", "prompt"), ("fallback", "output")]


def expression_paths(node: Any) -> list[Path]:
    """The keys of a node, or of `defaults`, whose values are evaluated. A config is not."""
    return [*_OWN, *((*at, *path) for at in _policies(node) for path in _POLICY)]


def rename_in_leads(node: Any, old: str, new: str) -> None:
    """Rewrites the dotted paths of `review.lead` that begin with the node's name."""
    for at in _policies(node):
        leads = listed(dig(node, (*at, "review")), "lead")
        for index, lead in enumerate(leads):
            if isinstance(lead, str) and lead.partition(".")[0] == old:
                leads[index] = type(lead)(new + lead.removeprefix(old))


def _policies(node: Any) -> list[Path]:
    """Where a node may have `review` and `fallback`: on itself, and on each tool that it allows."""
    calls = dig(node, ("config", "tools")) if dig(node, ("tool",)) in CALLERS else None
    return [(), *(("config", "tools", name) for name in (calls if isinstance(calls, dict) else ()))]


def names_in(value: Any) -> list[str]:
    """The names that the expressions anywhere in a value read."""
    if isinstance(value, dict | list):
        return [name for _, child in _entries(value) for name in names_in(child)]
    return list(_free_names(str(value))) if isinstance(value, str) and "{" in value else []


def listed(node: Any, key: str) -> list[Any]:
    names = dig(node, (key,))
    return names if isinstance(names, list) else []


def needs_of(node: Any) -> list[str]:
    names = [name for key in LISTS for name in listed(node, key) if isinstance(name, str)]
    return list(
        dict.fromkeys(names + [n for path in expression_paths(node) for n in names_in(dig(node, path))])
    )


def rename_in(parent: Any, key: Any, old: str, new: str) -> None:
    """Rewrites the expressions under a key. Fields, filters and quoted text of that spelling stay."""
    value = parent[key]
    if isinstance(value, dict | list):
        for inner, _ in list(_entries(value)):
            rename_in(value, inner, old, new)
    elif old in names_in(value):
        parent[key] = type(value)(_renamed(str(value), old, new))


def _entries(value: dict[Any, Any] | list[Any]) -> Iterator[tuple[Any, Any]]:
    return iter(value.items()) if isinstance(value, dict) else enumerate(value)


@lru_cache(maxsize=4096)
def _free_names(source: str) -> tuple[str, ...]:
    try:
        return tuple(sorted(meta.find_undeclared_variables(SANDBOX.parse(source))))
    except (TemplateSyntaxError, RecursionError):
        return ()


def _renamed(source: str, old: str, new: str) -> str:
    tokens = [(kind, word) for _, kind, text in SANDBOX.lex(source) for word in text.split()]
    words = ["", "", *(word for _, word in tokens), ""]
    pieces, done = [], 0
    for index, (kind, word) in enumerate(tokens):
        # The lexer drops some white space, so each token is found again in the text.
        start = source.index(word, done)
        earlier, before, _, after = words[index : index + 4]
        other = before in (".", "|", "is") or (earlier, before) == ("is", "not") or after in ("=", "(")
        pieces += [source[done:start], new if (kind, word) == ("name", old) and not other else word]
        done = start + len(word)
    return "".join(pieces) + source[done:]

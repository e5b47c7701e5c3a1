"""Where a definition names its nodes: in expressions, and in lists. The definition may have any fault."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

from jinja2 import TemplateSyntaxError, meta

from engine.core.definition.allowed_tools import CALLERS
from engine.core.definition.run_mentions import decisions_read
from engine.core.definition.sections import ROUTING_KEYS
from engine.core.expressions.sandbox import SANDBOX
from engine.core.values import Path
from engine.flows.editing.document import dig

LISTS = ("needs", "may_skip", "optional")
_OWN = [("map",), ("when",), ("input",), ("loop", "until"), ("loop", "next")]
_POLICY = [*(("review", key) for key in ("before", "when", "prompt", *ROUTING_KEYS)), ("fallback", "output")]


def expression_paths(node: Any) -> list[Path]:
    """The keys of a node, or of `defaults`, whose values are evaluated. A config is not."""
    return [*_OWN, *((*at, *path) for at in _policies(node) for path in _POLICY)]


def rename_in_reviews(node: Any, old: str, new: str) -> None:
    """Rewrites the entries of `review.lead` and `exclude_deciders_of` that begin with the node's name."""
    for at, key in product(_policies(node), ("lead", "exclude_deciders_of")):
        entries = listed(dig(node, (*at, "review")), key)
        for index, entry in enumerate(entries):
            if isinstance(entry, str) and entry.partition(".")[0] == old:
                entries[index] = type(entry)(new + entry.removeprefix(old))


def _policies(node: Any) -> list[Path]:
    """Where a node may have `review` and `fallback`: on itself, and on each tool that it allows."""
    calls = dig(node, ("config", "tools")) if dig(node, ("tool",)) in CALLERS else None
    return [(), *(("config", "tools", name) for name in (calls if isinstance(calls, dict) else ()))]


def names_in(value: Any) -> list[str]:
    """The names that the expressions anywhere in a value read, and the nodes whose decisions they do."""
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
        names = sorted(meta.find_undeclared_variables(SANDBOX.parse(source)))
        return (*names, *filter(None, decisions_read(source)))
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
        is_decided = words[max(index - 2, 0) : index + 1] == ["run", ".", "decisions"]
        is_node = word.strip("'\"") == old and (is_decided or (kind == "name" and not other))
        pieces += [source[done:start], word.replace(old, new) if is_node else word]
        done = start + len(word)
    return "".join(pieces) + source[done:]

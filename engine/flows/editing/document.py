"""A definition's text, changed key by key. Comments, key order and spelling elsewhere stay."""

import re
from copy import deepcopy
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import CommentMark
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString
from ruamel.yaml.tokens import CommentToken

from engine.core.values import Path

_TAG = "tag:yaml.org,2002:"


class _VerbatimScalar:
    """A scalar that ruamel would respell or round, kept as it was typed."""

    def __init__(self, node: Any) -> None:
        self.tag, self.text = str(node.tag), node.value


class _Constructor(RoundTripConstructor):
    pass


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return isinstance(data, _VerbatimScalar) or super().ignore_aliases(data)


for _kind in ("float", "timestamp", "value"):
    _Constructor.add_constructor(_TAG + _kind, lambda _, node: _VerbatimScalar(node))
_Representer.add_representer(_VerbatimScalar, lambda self, data: self.represent_scalar(data.tag, data.text))
_Representer.add_representer(type(None), lambda self, _: self.represent_scalar(_TAG + "null", "null"))


class Document:
    """The text must be one that `Source` reads as a mapping."""

    def __init__(self, text: str) -> None:
        self._yaml = yaml = YAML()
        yaml.Constructor, yaml.Representer = _Constructor, _Representer
        yaml.preserve_quotes, yaml.width = True, 1_000_000
        step = len(found[1]) if (found := re.search(r"^nodes:.*\n( {2,8})\S", text, re.M)) else 2
        flush = re.search(r"^( *)\S.*:\n\1- ", text, re.M)
        yaml.indent(mapping=step, sequence=2 if flush else step + 2, offset=0 if flush else step)
        self.root = yaml.load(text)
        if self.root.fa.flow_style():  # JSON, which would otherwise be written on one line.
            self.root = _styled(self.root)

    def text(self) -> str:
        written = StringIO()
        self._yaml.dump(self.root, written)
        return written.getvalue()

    def get(self, path: Path) -> Any:
        return dig(self.root, path)

    def set(self, path: Path, value: Any) -> None:
        while len(path) > 1 and not (isinstance(container := self.get(path[:-1]), dict) and container):
            path, value = path[:-1], {path[-1]: value}
        parent = self._unaliased(path[:-1])
        last = path[-1] if path[-1] in parent else next(reversed(parent), None)
        below = _take_comments_below(parent, last) if parent else ""
        _put(parent, path[-1], _styled(value))
        _put_comments_below(parent, path[-1], below)

    def remove(self, path: Path, *, keep: int = 0) -> None:
        """Also removes the mappings that this leaves empty, except the first `keep` of the path."""
        if not isinstance(self.get(path[:-1]), dict) or path[-1] not in self.get(path[:-1]):
            return
        parent, key = self._unaliased(path[:-1]), path[-1]
        if len(parent) == 1 and len(path) > keep + 1:
            self.remove(path[:-1], keep=keep)
            return
        below, index = _take_comments_below(parent, key), list(parent).index(key)
        del parent[key]
        parent.ca.items.pop(key, None)
        if index:
            _put_comments_below(parent, list(parent)[index - 1], below)
        elif not parent:
            parent.fa.set_flow_style()
            parent.ca.comment = None
            if len(path) > 1:
                container = self.get(path[:-2])
                container.ca.items.pop(path[-2], None)
                _put_comments_below(container, path[-2], below)
        elif below.strip():
            parent.ca.items.setdefault(next(iter(parent)), [None] * 4)[1] = [_comment(below)]

    def rename(self, path: Path, new: str) -> None:
        parent, old = self._unaliased(path[:-1]), path[-1]
        index = list(parent).index(old)
        parent.insert(index, new, parent.pop(old))
        if old in parent.ca.items:
            parent.ca.items[new] = parent.ca.items.pop(old)

    def _unaliased(self, path: Path) -> Any:
        """The mapping at the path, shared with no other place through an alias."""
        parent = self.root
        for key in path:
            child = parent[key]
            if child.anchor.value or child.merge or key not in dict(parent.non_merged_items()):
                parent[key] = _unshared(child)
            parent = parent[key]
        return parent


def dig(value: Any, path: Path) -> Any:
    """What is at the path, or None, whatever shape the value has."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _put(parent: Any, key: str | int, value: Any) -> None:
    if isinstance(parent.get(key), str):
        parent[key] = None  # Or ruamel would give the new text the old one's style, which may not suit it.
    parent[key] = value


def _unshared(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    copy: Any = (
        CommentedMap((key, _unshared(child)) for key, child in value.items())
        if isinstance(value, dict)
        else CommentedSeq(map(_unshared, value))
    )
    for attribute in ("_yaml_comment", "_yaml_format"):
        if hasattr(value, attribute):
            setattr(copy, attribute, deepcopy(getattr(value, attribute)))
    return copy


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return CommentedMap((key, _styled(child)) for key, child in value.items())
    if isinstance(value, list):
        items = CommentedSeq(map(_styled, value))
        if not any(isinstance(each, dict | list) for each in value):
            items.fa.set_flow_style()
        return items
    if isinstance(value, str) and (not value.isprintable() or "{" in value):
        lines = value.split("\n")
        prose = len(lines) > 1 and value == value.strip() and all(map(str.isprintable, lines))
        return LiteralScalarString(value) if prose else DoubleQuotedScalarString(value)
    return value


# ruamel hangs the comment lines above a key on whatever came last before it. They are moved along
# here, so that they stay above their own key when that last thing changes or goes.
def _last_entry(parent: Any, key: Any) -> tuple[Any, int, bool]:
    """For the last line under a key: its comment slots, its trailing comment's index, and if it's a block."""
    while isinstance(child := parent[key], dict | list) and child and not child.fa.flow_style():  # type: ignore[union-attr]
        parent, key = child, next(reversed(child)) if isinstance(child, dict) else len(child) - 1
    block = getattr(child, "style", "") in ("|", ">")
    return parent.ca.items.setdefault(key, [None] * 4), 2 if isinstance(parent, dict) else 0, block


def _take_comments_below(parent: Any, key: Any) -> str:
    slots, index, block = _last_entry(parent, key)
    if not (token := slots[index]):
        return ""
    beside, _, below = ("", "", " " * token.column + token.value) if block else token.value.partition("\n")
    slots[index] = _comment(f"{beside}\n", token.column) if beside else None
    return str(below)


def _put_comments_below(parent: Any, key: Any, below: str) -> None:
    if below:
        slots, index, block = _last_entry(parent, key)
        token = slots[index] or _comment("" if block else "\n")
        slots[index] = _comment(token.value + below, token.column)


def _comment(text: str, column: int = 0) -> CommentToken:
    return CommentToken(text, CommentMark(column))

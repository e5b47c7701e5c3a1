"""The changes that the canvas and its panel make to a definition's text."""

import re
from itertools import count
from typing import Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel
from ruamel.yaml.error import YAMLError

from engine.core.definition.node_compiler import RESERVED
from engine.core.definition.sections import LONGEST_NAME
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import Fault, InvalidInput
from engine.core.expressions.sandbox import SANDBOX
from engine.flows.editing.controls import Kind, parse
from engine.flows.editing.document import Document, dig
from engine.flows.editing.mentions import (
    LISTS,
    expression_paths,
    listed,
    names_in,
    rename_in,
    rename_in_reviews,
)
from engine.flows.editing.outline import Outline, mapping, properties, reference

_JINJA_WORDS = {
    "true",
    "false",
    "none",
    "True",
    "False",
    "None",
    "and",
    "or",
    "not",
    "in",
    "is",
    "if",
    "else",
}
_JINJA_WORDS |= {"self", "loop"}


class Edit(BaseModel):
    do: Literal["add", "rename", "delete", "connect", "disconnect", "depend", "set", "key", "drop", "require"]
    node: str = ""
    other: str = ""
    """The dependency, for an edit to a connection."""
    path: tuple[str, ...] = ()
    text: str = ""
    kind: Kind = "text"


def apply_edit(source: str, edit: Edit) -> tuple[str, str | None]:
    """The new text, and the node to select if that changes. `InvalidInput` says why an edit is refused."""
    definition = YamlSource(source).value
    if not isinstance(definition, dict):
        raise _refusal(_("The definition must be a mapping. Mend it in the YAML view."))
    outline = Outline(definition)
    if gone := [name for name in (edit.node, edit.other) if name and name not in outline.nodes]:
        raise _refusal(_("There is no node called '%s'.") % gone[0])
    try:
        document = Document(source)
        selected = getattr(_Editor(document, outline), edit.do)(edit)
        text = document.text()
        YamlSource(text)
    except (YAMLError, LookupError, ValueError, RecursionError):
        raise _refusal(_("The canvas cannot make this change. Make it in the YAML view.")) from None
    return text, selected


class _Editor:
    def __init__(self, document: Document, outline: Outline) -> None:
        self._document, self._outline = document, outline

    def add(self, edit: Edit) -> str:
        """`path` is the key and its value, such as `tool`, `echo`. The node goes after `other`, if given."""
        key, runs = edit.path
        stem = re.sub(r"\W|^(?=\d)", "_", runs)[: LONGEST_NAME - 5]
        name = next(
            n for i in count(1) if not self._why_name_is_refused(n := stem if i == 1 else f"{stem}_{i}")
        )
        node: dict[str, Any] = {key: runs} | ({"needs": [edit.other]} if edit.other else {})
        grown = Outline(self._outline.definition | {"nodes": self._outline.nodes | {name: node}})
        given = {each: grown.output_fields(each) for each in grown.ancestors(name)}
        given["input"] = list(properties(grown.definition.get("input_schema")))
        for field in listed(grown.input_schema(name), "required"):
            if source := next((each for each, fields in given.items() if field in fields), None):
                node.setdefault("input", {})[field] = f"{{{{ {reference(source, field)} }}}}"
        self._document.set(("nodes", name), node)
        return name

    def rename(self, edit: Edit) -> str:
        old, new, root = edit.node, edit.text.strip(), self._document.root
        if new == old:
            return old
        if why := self._why_name_is_refused(new):
            raise _refusal(why)
        self._document.rename(("nodes", old), new)
        for section in [*root["nodes"].values(), root.get("defaults")]:
            for path in expression_paths(section):
                if dig(section, path):
                    rename_in(dig(section, path[:-1]), path[-1], old, new)
            rename_in_reviews(section, old, new)
            for names in (listed(section, key) for key in LISTS):
                while old in names:
                    names[names.index(old)] = new
        for key in root.keys() & {"output", "subject"}:
            rename_in(root, key, old, new)
        return new

    def delete(self, edit: Edit) -> str:
        """Expressions that read the node stay, and show as faults."""
        for name in self._outline.nodes:
            self._unlist(name, edit.node)
        self._document.remove(("nodes", edit.node), keep=1)
        return ""

    def connect(self, edit: Edit) -> None:
        if edit.other == edit.node or edit.node in self._outline.ancestors(edit.other):
            raise _refusal(
                _("That would make a cycle: '%(other)s' cannot come before '%(node)s'.") % dict(edit)
            )
        if edit.other not in self._outline.needs[edit.node]:
            self._list(edit.node, "needs", edit.other)

    def disconnect(self, edit: Edit) -> None:
        """The input fields that read the other node go too, since each of them is a connection."""
        node = self._outline.nodes[edit.node]
        fields = mapping(dig(node, ("input",)))
        for path in expression_paths(node):
            if edit.other in names_in(dig(node, path)) and not (fields and path == ("input",)):
                message = _("'%(node)s' reads '%(other)s' in its %(key)s. Change that to disconnect them.")
                raise _refusal(message % (dict(edit) | {"key": ".".join(map(str, path))}))
        for key, value in fields.items():
            if edit.other in names_in(value):
                self._document.remove(("nodes", edit.node, "input", key), keep=2)
        self._unlist(edit.node, edit.other)

    def depend(self, edit: Edit) -> None:
        self._unlist(edit.node, edit.other)
        self._list(edit.node, LISTS[LISTS.index(edit.text)], edit.other)

    def set(self, edit: Edit) -> None:
        if edit.text.strip():
            self._document.set(edit.path, parse(edit.text, edit.kind))
        else:
            self._document.remove(edit.path, keep={"nodes": 2, "input_schema": 3}.get(edit.path[0], 0))

    def key(self, edit: Edit) -> None:
        """Adds a field to a mapping, or to the input schema."""
        name = edit.text.strip()
        if not name or name in mapping(self._document.get(edit.path)):
            raise _refusal(_("Give the field a name that no other has."))
        if edit.path[0] == "input_schema" and not self._document.get(("input_schema",)):
            self._document.set(("input_schema", "type"), "object")
        self._document.set((*edit.path, name), {"type": "string"} if edit.path[0] == "input_schema" else "")

    def drop(self, edit: Edit) -> None:
        if edit.path[0] == "input_schema":
            self.require(Edit(do="require", path=edit.path))
        self._document.remove(edit.path, keep=2 if edit.path[0] == "nodes" else 0)

    def require(self, edit: Edit) -> None:
        name, path = edit.path[-1], ("input_schema", "required")
        names = [each for each in listed(self._outline.definition.get(path[0]), path[1]) if each != name]
        self._set_list(path, [*names, name] if edit.text else names)

    def _list(self, node: str, key: str, name: str) -> None:
        self._set_list(("nodes", node, key), [*listed(self._document.get(("nodes", node)), key), name])

    def _unlist(self, node: str, name: str) -> None:
        for key in LISTS:
            if name in (names := listed(self._document.get(("nodes", node)), key)):
                self._set_list(("nodes", node, key), [each for each in names if each != name])

    def _set_list(self, path: tuple[str, ...], names: list[Any]) -> None:
        if names:
            self._document.set(path, names)
        else:
            self._document.remove(path, keep=len(path) - 1)

    def _why_name_is_refused(self, name: str) -> str:
        if name in self._outline.nodes:
            return _("There is already a node called '%s'.") % name
        if name in RESERVED or name in _JINJA_WORDS or name in SANDBOX.builtins:
            return _("'%s' has a meaning of its own in expressions. Choose another name.") % name
        if not name.isidentifier() or len(name) > LONGEST_NAME:
            return (
                _("A name has up to %d letters, digits and underscores, and no digit first.") % LONGEST_NAME
            )
        return ""


def _refusal(message: str) -> InvalidInput:
    return InvalidInput(Fault((), message))

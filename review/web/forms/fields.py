"""Lays a JSON value out as a tree of form fields."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Final

from engine.core.attachments import is_reference
from engine.core.definition.editable import Editable
from engine.core.definition.schema_shape import Shape, type_of
from engine.core.values import Path
from engine.fault_wording import DATE_PATTERNS

ABSENT: Final = object()
"""The value of a key that is not there."""

_MOST_FIELDS = 250
_DEEPEST = 6
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")


class Widget(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    DATE = "date"
    """A date, a time of day, or both."""
    CHECKBOX = "checkbox"
    CHOICE = "choice"
    FILE = "file"
    OBJECT = "object"
    LIST = "list"
    JSON = "json"
    FIXED = "fixed"


@dataclass(kw_only=True, eq=False)
class Field:
    name: str
    """Its name in the HTML form. It is made of positions, because a key may hold any character."""
    path: Path
    shape: Shape
    value: Any
    widget: Widget
    required: bool = False
    removable: bool = False
    is_open: bool = True
    """Whether the person may change all of it. An object or a list that is not may have children that are."""
    options: list[Any] = field(default_factory=list)
    children: list[Field] = field(default_factory=list)

    @property
    def is_unset(self) -> bool:
        return self.value is ABSENT or self.value is None

    @property
    def is_file_list(self) -> bool:
        if self.widget != Widget.LIST:
            return False
        items = [] if self.is_unset else self.value
        return _wants_file(self.shape.child(len(items))) or (bool(items) and all(map(is_reference, items)))

    def walk(self) -> Iterator[Field]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(kw_only=True)
class Layout:
    """Builds one form. What does not fit in it, by size or by shape, gets a JSON editor."""

    offered: Mapping[str, list[Any]]
    """Choices for top-level fields, where the schema lists none."""
    editable: Editable | None
    """The places that may change, or None for all."""
    hidden: Collection[Path] = ()
    """Places that get no field, and keep their values."""
    room: int = _MOST_FIELDS

    def field(self, name: str, path: Path, shape: Shape, value: Any) -> Field:
        top = str(path[0]) if len(path) == 1 else None
        options = shape.options or list(self.offered.get(top, ()) if top is not None else ())
        made = Field(name=name, path=path, shape=shape, value=value, widget=Widget.JSON, options=options)
        made.is_open = self.editable is None or self.editable.opens(path)
        if path and shape.keywords.get("readOnly") and value is not ABSENT:
            made.widget = Widget.FIXED
        elif not made.is_open:
            if path and not self._leading_keys(path):
                made.widget = Widget.FIXED
            else:
                self._add_children(made)
        elif path and (is_reference(value) or (_wants_file(shape) and (made.is_unset or value == {}))):
            made.widget = Widget.FILE
        elif options:
            made.widget = Widget.CHOICE
        elif made.is_unset or shape.type in (None, type_of(value)):
            self._choose_widget(made, shape.type or type_of(value))
        return made

    def _leading_keys(self, path: Path) -> list[str | int]:
        return self.editable.keys_under(path) if self.editable else []

    def _choose_widget(self, made: Field, kind: str | None) -> None:
        if kind == "boolean":
            made.widget = Widget.CHOICE if made.is_unset else Widget.CHECKBOX
            made.options = [True, False]
        elif kind == "number":
            made.widget = Widget.NUMBER
        elif kind == "string":
            made.widget = _text_widget(made)
        elif kind in ("object", "array") and made.is_unset:
            made.widget = Widget.OBJECT if kind == "object" else Widget.LIST
        elif kind in ("object", "array"):
            self._add_children(made)

    def _add_children(self, made: Field) -> None:
        value, shape = made.value, made.shape
        is_list = isinstance(value, list)
        items: dict[Any, Any] = (
            dict(enumerate(value)) if is_list else dict.fromkeys(shape.properties, ABSENT) | value
        )
        items |= {key: ABSENT for key in self._leading_keys(made.path) if key not in items}
        if len(items) > self.room or len(made.path) >= _DEEPEST or not (items or is_list):
            return
        self.room -= len(items)
        made.widget = Widget.LIST if is_list else Widget.OBJECT
        declared = shape.properties
        for position, (key, item) in enumerate(items.items()):
            if (*made.path, key) in self.hidden:
                continue
            child = self.field(f"{made.name}-{position}", (*made.path, key), shape.child(key), item)
            child.required = not is_list and shape.requires(key)
            if item is ABSENT and child.shape.keywords.get("readOnly") and not child.required:
                continue  # The step has not filled it in, and a person need not.
            unwanted = shape.keywords.get("additionalProperties") is False
            optional = not child.required and (key in declared or unwanted)
            child.removable = made.is_open if is_list else child.is_open and optional
            made.children.append(child)


def _wants_file(shape: Shape) -> bool:
    return shape.keywords.get("format") == "attachment"


def _text_widget(made: Field) -> Widget:
    text = "" if made.is_unset else made.value
    if made.shape.keywords.get("format") in DATE_PATTERNS and text.isprintable():
        return Widget.DATE
    # A browser's text box drops control characters, and cannot tell one kind of line end from another.
    crlf_only = text.count("\r\n") == text.count("\n")
    return Widget.JSON if _CONTROL.search(text.replace("\r\n", "") if crlf_only else text) else Widget.TEXT

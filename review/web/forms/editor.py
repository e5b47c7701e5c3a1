"""A form over one JSON object. Whatever the person does not touch comes back exactly as it was."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from engine.core.attachments import is_reference
from engine.core.definition.editable import Editable
from engine.core.definition.model_replies import replies_in, synced_replies
from engine.core.definition.schema_shape import Shape
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject, Path, dump
from engine.fault_wording import worded
from review.web.forms.fields import ABSENT, Field, Layout, Widget
from review.web.forms.text import parse_json, parsed


class Editor:
    """Edits a step's `input` or `output`, which `part` names.

    A posted form has the controls, by field name, and these:
    `PART-base`, the value that they were drawn from, if not the original; `PART-raw`, if that was drawn as
    one JSON editor; `change`, a button that reshapes the value, as `VERB FIELD`; and with the verb `attach`,
    `attached`, a JSON list of the references that the person has uploaded.
    """

    def __init__(
        self,
        part: str,
        schema: JsonObject | None,
        original: JsonObject | None,
        *,
        offered: Mapping[str, list[Any]] | None = None,
        editable: list[str] | None = None,
        unused: Collection[str] = (),
        unsure: dict[str, float] | None = None,
    ) -> None:
        self.part = part
        self.original = original
        self.offered = offered or {}
        self.editable = editable
        self.unused = unused
        """Top-level fields that get no control, because they can have no effect."""
        self.unsure = unsure or {}
        """The confidence of each field in which it is low, by dotted path."""
        self.raw = False
        self.faults: list[Fault] = []
        self.typed: dict[Path, str] = {}
        """Text that could not be read, to be shown again."""
        self._shape = Shape.of(schema)
        start = self._shape.blank({}) if original is None else original
        self.value: JsonObject = start if isinstance(start, dict) else {}

    @property
    def changed(self) -> bool:
        return dump(self.value) != dump(self.original)

    @property
    def compared(self) -> tuple[Any, Any]:
        """The original and the value, in which a change to a reply's words shows once."""
        before, after = deepcopy(self.original), deepcopy(self.value)
        if self.part == "output":
            for _path, reply in [*replies_in(before), *replies_in(after)]:
                del reply["message"]["content"]
        return before, after

    def fields(self) -> Field:
        if self.raw:
            return Field(name=self.part, path=(), shape=self._shape, value=self.value, widget=Widget.JSON)
        editable = None if self.editable is None else Editable.of(self.editable, self.original or {})
        hidden = self._second_copies() | {(name,) for name in self.unused}
        layout = Layout(offered=self.offered, editable=editable, hidden=hidden)
        return layout.field(self.part, (), self._shape, self.value)

    def read(self, posted: Mapping[str, Any]) -> None:
        """Takes the person's edits into `value`. What cannot be read is left as it was, and is a fault."""
        self.raw = bool(posted.get(f"{self.part}-raw"))
        if base := posted.get(f"{self.part}-base"):
            try:
                self.value = self._object(parse_json(base, self.part))
            except InvalidInput as error:
                self.faults += error.faults
                return
        root = self.fields()
        edited = self._synced(self._read(root, posted, "", ""))
        verb, _space, target = posted.get("change", "").partition(" ")
        # JSON has no place for a field's unreadable text, nor a form for unreadable JSON.
        if target and not (verb == "raw" and self.faults):
            self.faults, self.typed = [], {}
            edited = self._read(root, posted, verb, target)
            for field in root.walk():
                if verb in ("remove", "null", "fill") and _is_target(field, target):
                    self._forget_faults(field.path, removed=verb == "remove")
            edited = self._synced(edited)
            self.raw ^= (verb, target) == ("raw", self.part)
        self.value = edited

    def refuse(self, faults: Iterable[Fault]) -> None:
        """Adds faults that were found elsewhere. Those outside the value belong to the whole form."""
        for fault in map(worded, faults):
            self.faults.append(fault if fault.path[:1] == (self.part,) else Fault((self.part,), str(fault)))

    def _forget_faults(self, gone: Path, *, removed: bool) -> None:
        """Drops the faults and typed text of a replaced value. Those of later items move up with them."""
        self.typed = {
            now: text for path, text in self.typed.items() if (now := _moved(path, gone, removed)) is not None
        }
        self.faults = [
            replace(fault, path=now)
            for fault in self.faults
            if (now := _moved(fault.path, (self.part, *gone), removed)) is not None
        ]

    def _second_copies(self) -> set[Path]:
        """A reply's words are edited as `text`. Its `message` shows only what else it holds: tool calls."""
        hidden: set[Path] = set()
        for path, reply in replies_in(self.value) if self.part == "output" else ():
            message = (*path, "message")
            plain = reply["message"].keys() == {"role", "content"}
            hidden |= {message} if plain else {(*message, "role"), (*message, "content")}
        return hidden

    def _synced(self, edited: JsonObject) -> JsonObject:
        if self.part != "output":
            return edited
        try:
            synced: JsonObject = synced_replies(self.value, edited, self.part)
        except InvalidInput as error:
            self.faults += error.faults
            self.typed |= {(): json.dumps(edited, ensure_ascii=False, indent=2)} if self.raw else {}
            return self.value
        return synced

    def _read(self, field: Field, posted: Mapping[str, Any], verb: str, target: str) -> Any:
        value = field.value
        if field.widget == Widget.FIXED:
            return value
        if field.children:
            read = {child.path[-1]: self._read(child, posted, verb, target) for child in field.children}
            # The value's own key order stands, whatever order the schema shows its fields in.
            ordered = read if field.widget == Widget.LIST else value | read
            kept = {key: item for key, item in ordered.items() if item is not ABSENT}
            value = list(kept.values()) if field.widget == Widget.LIST else kept
        elif field.name in posted and field.widget not in (Widget.OBJECT, Widget.LIST, Widget.FILE):
            try:
                edited = parsed(field, posted[field.name], self.part, *field.path)
                value = edited if field.path else self._object(edited)
            except InvalidInput as error:
                self.faults += error.faults
                self.typed[field.path] = posted[field.name]
        if not _is_target(field, target):
            return value
        if verb == "attach":
            return self._attached(field, value, posted.get("attached", ""))
        return _reshaped(field, value, verb)

    def _attached(self, field: Field, value: Any, posted: str) -> Any:
        """Whether the person may read the files is checked when they decide."""
        with suppress(InvalidInput):
            files = parse_json(posted)
            if isinstance(files, list) and files and all(map(is_reference, files)):
                if field.widget == Widget.FILE:
                    return files[0]
                if field.is_file_list:
                    return [*(value if isinstance(value, list) else ()), *files]
        self.faults.append(Fault((self.part, *field.path), _("That is not a file for this field.")))
        return value

    def _object(self, value: Any) -> JsonObject:
        if not isinstance(value, dict):
            raise InvalidInput(Fault((self.part,), _("Enter a JSON object, between { and }.")))
        return value


def _is_target(field: Field, target: str) -> bool:
    return field.name == target and bool(field.path) and field.is_open and field.widget != Widget.FIXED


def _moved(path: Path, gone: Path, removed: bool) -> Path | None:
    """Where a place is once the value at `gone` is replaced or removed. None if it was in that value."""
    depth = len(gone) - 1
    if len(path) <= depth or path[:depth] != gone[:depth]:
        return path
    key, gone_key = path[depth], gone[depth]
    if removed and isinstance(key, int) and isinstance(gone_key, int) and key > gone_key:
        return (*path[:depth], key - 1, *path[depth + 1 :])
    return None if key == gone_key else path


def _reshaped(field: Field, value: Any, verb: str) -> Any:
    if verb == "add" and field.widget == Widget.LIST:
        items = value if isinstance(value, list) else []
        return [*items, field.shape.child(len(items)).blank(items[-1] if items else "")]
    if verb == "fill":
        return field.shape.blank()
    return {"remove": ABSENT, "null": None}.get(verb, value)

"""An editor's fields with their words, errors and keys, ready for `templates/review/form/`."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from django.utils.text import capfirst

from engine.core.errors import Fault
from engine.core.values import dump
from engine.fault_wording import worded
from review.forms.editor import Editor
from review.forms.fields import ABSENT, Field, Widget
from review.forms.text import shown
from review.words import answer_word, ranked_answers

_DIGITS = 9
_MOST_LIKELY = 5


@dataclass(frozen=True, kw_only=True)
class Option:
    text: str
    word: str
    chosen: bool
    proposed: bool
    key: int | None


@dataclass(kw_only=True)
class Control:
    field: Field
    label: str
    hint: str
    text: str
    is_absent: bool
    errors: list[str] = dataclasses.field(default_factory=list)
    children: list[Control] = dataclasses.field(default_factory=list)
    options: list[Option] = dataclasses.field(default_factory=list)
    more_options: list[Option] = dataclasses.field(default_factory=list)
    """Those that are found by searching."""


@dataclass(frozen=True, kw_only=True)
class Drawn:
    editor: Editor
    root: Control
    kept: dict[str, Any]
    """An output's read-only fields, which are folded away."""
    base: str


def draw(editor: Editor) -> Drawn:
    root = editor.fields()
    kept = [each for each in root.children if each.widget == Widget.FIXED and editor.part == "output"]
    root.children = [each for each in root.children if each not in kept]
    choices = [each for each in root.children if each.widget == Widget.CHOICE]
    keyed = next((each for each in choices if each.path == ("label",)), next(iter(choices), None))
    controls: dict[tuple[str, ...], Control] = {}
    for each in root.walk():
        path = tuple(map(str, each.path))
        controls[path] = _control(each, editor, keyed=each is keyed)
        if path:
            controls[path[:-1]].children.append(controls[path])
    for fault in map(worded, editor.faults):
        _place(fault, controls)
    return Drawn(
        editor=editor,
        root=controls[()],
        kept={str(each.path[0]): each.value for each in kept},
        base=dump(editor.value) if editor.changed else "",
    )


def _control(each: Field, editor: Editor, *, keyed: bool) -> Control:
    key = each.path[-1] if each.path else editor.part
    name = str(key + 1) if isinstance(key, int) else capfirst(key.replace("_", " ")) or dump(key)
    control = Control(
        field=each,
        label=name if isinstance(key, int) else each.shape.keywords.get("title") or name,
        hint=each.shape.keywords.get("description", ""),
        text=editor.typed.get(each.path, "" if each.children else shown(each)),
        is_absent=each.value is ABSENT,
    )
    if each.widget == Widget.CHOICE:
        _add_options(control, editor.original or {}, keyed=keyed)
    return control


def _add_options(control: Control, original: dict[str, Any], *, keyed: bool) -> None:
    each = control.field
    ranked = ranked_answers(original) if each.path == ("label",) else []
    proposed = [original[str(each.path[0])]] if len(each.path) == 1 and each.path[0] in original else []
    current = [] if each.value is ABSENT else [each.value]
    null = [None] if each.shape.nullable else []
    values = {dump(value): value for value in (*each.options, *null, *proposed, *current)}
    proposed_texts = [dump(value) for value in proposed]
    # A few choices keep the schema's order, and so their keys, from task to task. Of many, the likely lead.
    likely = [
        text
        for text in dict.fromkeys([*proposed_texts, *(dump(label) for label, _ in ranked)])
        if text in values
    ]
    leading = list(values) if len(values) <= _DIGITS else likely[:_MOST_LIKELY]
    for text in dict.fromkeys([*leading, *values]):
        leads = text in leading
        (control.options if leads else control.more_options).append(
            Option(
                text=text,
                word=answer_word(values[text]),
                chosen=text == control.text,
                proposed=text in proposed_texts,
                key=leading.index(text) + 1 if keyed and leads else None,
            )
        )


def _place(fault: Fault, controls: dict[tuple[str, ...], Control]) -> None:
    """Puts the fault at its own control, or else at the nearest that holds it, with the rest of its path."""
    path = fault.path[1:]
    depth = next(n for n in range(len(path), -1, -1) if tuple(map(str, path[:n])) in controls)
    controls[tuple(map(str, path[:depth]))].errors.append(str(Fault(path[depth:], fault.message)))

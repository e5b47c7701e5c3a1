"""An editor's fields with their words, errors and keys, ready for `templates/review/form/`."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext

from engine.core.errors import Fault
from engine.core.limits import LIMITS
from engine.core.values import dump
from engine.fault_wording import DATE_PATTERNS, worded
from review.tasks.words import answer_word, field_label, ranked_answers
from review.web.forms.editor import Editor
from review.web.forms.evidence import Evidence, has_sources
from review.web.forms.fields import ABSENT, Field, Widget
from review.web.forms.table import Table, table_of
from review.web.forms.text import shown

_DIGITS = 9
_MOST_LIKELY = 5
_SHORT_TEXT = 20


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
    confidence: float | None = None
    """The proposal's confidence in this field, if it is low."""
    source: str = ""
    """Where the proposal found the field in its document, as JSON."""
    is_short: bool = False
    """Whether it shares a line with others."""
    unset: list[Control] = dataclasses.field(default_factory=list)
    """An input's optional fields that have no value. Each is only a button that adds it."""
    table: Table | None = None

    @property
    def placeholder(self) -> str:
        return DATE_PATTERNS.get(self.field.shape.keywords.get("format", ""), "")

    @property
    def most_bytes(self) -> int:
        return LIMITS.max_attachment_bytes

    @property
    def takes(self) -> str:
        """What a line of a document is read as, to fill this field: a type, or a date's format."""
        keywords = self.field.shape.keywords
        if self.field.widget == Widget.DATE:
            return str(keywords["format"])
        is_whole = keywords.get("type") in ("integer", ["integer"], ["integer", "null"], ["null", "integer"])
        return "integer" if is_whole and self.field.widget == Widget.NUMBER else self.field.widget

    @property
    def least_confidence(self) -> float:
        """Of this field and those in it. It is 1 if none is doubtful."""
        own = 1 if self.confidence is None else self.confidence
        return min([own, *(child.least_confidence for child in self.children)])


@dataclass(frozen=True, kw_only=True)
class EditorForm:
    editor: Editor
    root: Control
    kept: dict[str, Any]
    """An output's read-only fields, which are folded away."""
    base: str


def draw(editor: Editor) -> EditorForm:
    root = editor.fields()
    kept = [each for each in root.children if each.widget == Widget.FIXED and editor.part == "output"]
    root.children = [each for each in root.children if each not in kept]
    choices = [each for each in root.children if each.widget == Widget.CHOICE]
    keyed = next((each for each in choices if each.path == ("label",)), next(iter(choices), None))
    evidence = Evidence.of(editor.original, editor.value, editor.unsure)
    controls: dict[tuple[str, ...], Control] = {}
    for each in root.walk():
        path = tuple(map(str, each.path))
        controls[path] = _control(each, editor, evidence, keyed=each is keyed)
        if path:
            controls[path[:-1]].children.append(controls[path])
    for fault in map(worded, editor.faults):
        _place(fault, controls)
    _arrange(controls[()], editor.original, editor)
    if has_sources(editor.original):
        controls[()].children.sort(key=lambda each: each.least_confidence)
    return EditorForm(
        editor=editor,
        root=controls[()],
        kept={str(each.path[0]): each.value for each in kept},
        base=dump(editor.value) if editor.changed else "",
    )


def _control(each: Field, editor: Editor, evidence: Evidence, *, keyed: bool) -> Control:
    key = (
        each.path[-1] if each.path else {"input": gettext("Input"), "output": gettext("Output")}[editor.part]
    )
    control = Control(
        field=each,
        label=field_label(key, each.shape),
        hint=each.shape.keywords.get("description", ""),
        text=editor.typed.get(each.path, "" if each.children else shown(each)),
        is_absent=each.value is ABSENT,
        confidence=evidence.confidence(each.path),
        source=evidence.source(each.path),
    )
    if each.widget == Widget.CHOICE:
        _add_options(control, editor.original or {}, keyed=keyed)
    return control


def _arrange(control: Control, original: Any, editor: Editor) -> None:
    control.table = table_of(control)
    if control.table:
        return
    given = original if isinstance(original, dict) else {}
    if editor.part == "input" and control.field.widget == Widget.OBJECT:
        children, control.children = control.children, []
        for child in children:
            if not _is_left_out(child, given, editor):
                control.children.append(child)
            elif child.field.widget != Widget.FIXED:
                control.unset.append(child)
    for child in control.children:
        child.is_short = _is_short(child.field, among=len(control.children))
        _arrange(child, given.get(child.field.path[-1]), editor)


def _is_left_out(control: Control, given: dict[Any, Any], editor: Editor) -> bool:
    """Whether an input's field has no value, and nobody has asked for one."""
    each = control.field
    is_offered = ".".join(map(str, each.path)) in (editor.editable or ())
    if each.widget == Widget.FILE or each.is_file_list:  # Its own button is the way to add it.
        return False
    if control.errors or each.required or is_offered or each.path in editor.typed:
        return False
    # A null stays in sight if the person set it, or if adding the field would give null again.
    was_null = given.get(each.path[-1], ABSENT) is None
    return control.is_absent or (each.value is None and was_null and each.shape.blank() is not None)


def _is_short(each: Field, *, among: int) -> bool:
    if each.widget in (Widget.NUMBER, Widget.DATE, Widget.CHECKBOX):
        return True
    if each.widget not in (Widget.TEXT, Widget.FIXED) or among < 2:
        return False
    if isinstance(each.value, str):
        return 0 < len(each.value) <= _SHORT_TEXT and "\n" not in each.value
    return isinstance(each.value, int | float)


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

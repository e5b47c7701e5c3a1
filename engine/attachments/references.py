"""Checks the references in what a person sends. Only an attachment that they may read can be passed on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.attachments.readers import readable_attachments
from engine.attachments.typed_ids import check_typed_ids
from engine.core.attachments import references_in, with_references
from engine.core.errors import Fault, InvalidInput
from engine.core.scheduling.answers import Answer
from engine.core.values import JsonObject, Path
from engine.models import Attachment

_MOST_FAULTS = 100


def check_references(user: Actor, value: Any, *path: str | int) -> list[Attachment]:
    """The attachments that the value refers to, or `InvalidInput` at each that the user may not read."""
    return _given(user, list(references_in(value, *path)))


def admit_references(
    user: Actor, value: Any, *path: str | int, replacing: Iterable[Any] = ()
) -> tuple[Any, list[Attachment]]:
    """The value with each reference's true name, type and size, and the attachments that the user gives.

    `replacing` has the values that this one is an edit of. A reference that is kept from those stays as it
    was, and gives nothing: a service may have forged it, to be let in by an operator who edits another field.
    A value without references costs no query.
    """
    if not (found := list(references_in(value, *path))):
        return value, []
    kept = {each["attachment"]: each for old in replacing for _place, each in references_in(old)}
    given = _given(user, [(place, each) for place, each in found if each["attachment"] not in kept])
    return with_references(value, kept | references_by_id(given), *path), given


def admit_answer(user: Actor, answer: Answer, *, replacing: Iterable[Any]) -> tuple[Answer, list[Attachment]]:
    """`admit_references` for the input and the output of a person's answer, whose text is checked too.

    `replacing` begins with the step's input, and ends with its proposal.
    """
    before = list(replacing) or [None]
    parts, given = admit_references(user, {"input": answer.input, "output": answer.output}, replacing=before)
    check_typed_ids(user, parts | {"comment": answer.comment}, {"input": before[0], "output": before[-1]})
    return replace(answer, **parts), given


def references_by_id(attachments: Iterable[Attachment]) -> dict[str, JsonObject]:
    return {str(each.id): each.reference for each in attachments}


def _given(user: Actor, found: list[tuple[Path, JsonObject]]) -> list[Attachment]:
    given = readable_attachments(user, {each["attachment"] for _place, each in found})
    ids = {str(each.id) for each in given}
    if refused := [place for place, each in found if each["attachment"] not in ids]:
        message = _("There is no such attachment, or you may not read it. Upload the file again.")
        raise InvalidInput(*(Fault(place, message) for place in refused[:_MOST_FAULTS]))
    return given

"""Makes one queue, channel, schedule, webhook or callback match its file."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS
from django.db.models import QuerySet
from django.forms import ModelForm, modelform_factory

from engine.actors import Actor
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.values import JsonObject, dump
from engine.models import Flow
from engine.triggers.saving import Trigger, save_trigger
from review.models import Queue
from review.tasks.queue_members import changing_queues_of
from toolsnode_site.configuration.entries import Entry
from toolsnode_site.models import User

_KEPT_IF_LEFT_OUT = ("enabled", "address")
"""So that applying a folder does not undo someone's switching off, and a secret URL can stay out of it."""


def stored_for(entry: Entry, names_in_folder: Collection[str]) -> Any:
    """The row that the file describes, locked, or None.

    A destination is also known by its address, so that naming or renaming one does not add a second.
    """
    kind, rows = entry.kind, entry.kind.all().select_for_update(no_key=True)
    if (found := rows.filter(name=entry.name).first()) or not kind.owner:
        return found
    wanted = entry.given.get(kind.owner), entry.given.get("address")
    for row in rows:
        name, place = kind.name_of(row), (str(getattr(row, kind.owner)), row.address)
        if name == entry.name or (place == wanted and name not in names_in_folder):
            return row
    return None


def save(entry: Entry, stored: Any, *, by: Actor) -> Any:
    """Returns the row as it is saved. Raises `InvalidInput`."""
    kind = entry.kind
    row: Any = stored or kind.model()
    before = {name: kind.field(name).value_from_object(row) for name in ("name", *kind.fields)}
    form = _checked_form(entry, row, by)
    row.name = entry.name
    changed = [
        name for name, old in before.items() if dump(kind.field(name).value_from_object(row)) != dump(old)
    ]
    if isinstance(row, Trigger):
        if changed:
            save_trigger(row, changed, by=by, attachments=getattr(form, "attachments", ()))
    elif changed:
        row.save(update_fields=changed if stored else None)
    if "members" in entry.given:
        _set_members(row, entry.given["members"], by)
    return row


def _checked_form(entry: Entry, row: Any, by: Actor) -> "ModelForm[Any]":
    kind = entry.kind
    data: JsonObject = {"name": entry.name}
    unknown_names: list[Fault] = []
    for name in kind.fields:
        column, key = kind.field(name), kind.key_of(name)
        if key not in entry.given:
            data[name] = getattr(row, name) if name in _KEPT_IF_LEFT_OUT else column.get_default()
        elif column.is_relation:
            try:
                data[name] = _named(name, entry.given[key], key).pk
            except InvalidInput as error:
                unknown_names += error.faults
        else:
            data[name] = entry.given[key]
    if unknown_names:
        raise InvalidInput(*unknown_names)
    if "input" in data:
        data["input"] = dump(data["input"])
    form: Any = modelform_factory(
        kind.model, kind.form, kind.fields if kind.owner else ("name", *kind.fields)
    )
    form.editor = by
    bound: ModelForm[Any] = form(data, instance=row)
    if not bound.is_valid():
        places = {name: () if name == NON_FIELD_ERRORS else (kind.key_of(name),) for name in bound.errors}
        raise InvalidInput(
            *(Fault(places[name], str(each)) for name in places for each in bound.errors[name])
        )
    return bound


def _named(what: str, name: object, *path: str | int) -> Any:
    tables: dict[str, tuple[QuerySet[Any], str]] = {
        "flow": (Flow.objects.filter(current__isnull=False), "name"),
        "queue": (Queue.objects.all(), "name"),
        "user": (User.objects.all(), "username"),
    }
    rows, column = tables[what]
    if str(name).isprintable() and (found := rows.filter(**{column: str(name)}).first()):
        return found
    raise InvalidInput(Fault(path, unknown(what, str(name), rows.values_list(column, flat=True))))


def _set_members(queue: Queue, names: list[object], by: Actor) -> None:
    wanted = {_named("user", name, "members", place) for place, name in enumerate(names)}
    with changing_queues_of(wanted ^ set(queue.members.all()), by=by):
        queue.members.set(wanted)

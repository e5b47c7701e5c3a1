"""Refuses an answer whose text has the id of a file that its sender may not read.

A flow or a model can build a reference from that text. If the run holds the file, a later task would then
show it, or what a tool reads from it.
"""

import re
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor
from engine.attachments.readers import in_pages, readable_attachments
from engine.core.attachments import ID, is_reference
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject, Path
from engine.models import Attachment

_ANY_ID = re.compile(f"(?=({ID.pattern}))", re.IGNORECASE)  # Looking ahead finds overlapping ones too.


def check_typed_ids(user: Actor, written: JsonObject, before: JsonObject) -> None:
    """An id that its field had `before` was not typed. Without a typed id, it makes no query."""
    if not (found := list(_ids_in_text(written))):
        return
    kept = {(_field(place), id) for place, id in _ids_in_text(before)}
    typed = {id: place for place, id in found if (_field(place), id) not in kept}
    if not typed or user.has_perm(access.READ_RUNS):
        return
    # Any file counts, not only the run's: it may be given to the run later.
    pages = (Attachment.objects.filter(id__in=page).values_list("id", flat=True) for page in in_pages(typed))
    files = {str(id) for page in pages for id in page}
    if refused := files - {str(each.id) for each in readable_attachments(user, files)}:
        message = _("This has the id of a file that you may not read. Remove it, or upload the file.")
        raise InvalidInput(Fault(typed[min(refused)], message))


def _ids_in_text(value: JsonObject) -> Iterator[tuple[Path, str]]:
    """Those in strings and keys. A reference's own id is checked as a reference."""
    todo: list[tuple[Path, Any]] = [((), value)]
    while todo:
        place, each = todo.pop()
        if isinstance(each, str):
            yield from ((place, id.lower()) for id in _ANY_ID.findall(each))
        elif is_reference(each):
            todo.append((place, each.get("name")))
        elif isinstance(each, dict):
            todo += (((*place, key), part) for key, child in each.items() for part in (key, child))
        elif isinstance(each, list):
            todo += (((*place, index), child) for index, child in enumerate(each))


def _field(place: Path) -> Path:
    """The place without the numbers of rows, which change when a row is added or removed."""
    return tuple(part for part in place if isinstance(part, str))

"""The list of files that static/js/drop-documents.js sends, once it has uploaded them one by one."""

from django import forms
from django.conf import settings
from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.attachments import readable_attachments
from engine.core.attachments import clean_name, is_reference
from engine.core.errors import printable
from engine.core.values import JsonObject
from engine.models import Attachment
from engine.tabular.problems import problem
from engine.uploads.documents import FailedFile
from engine.web.forms.json_field import parse_json


def listed_files(text: str) -> list[JsonObject]:
    """Each has a `name`, and an `attachment` or the `reason` why it has none."""
    listed = parse_json(text or "[]")
    if not isinstance(listed, list) or not any(map(_is_uploaded, listed)):
        raise forms.ValidationError(_("Choose at least one document."))
    if len(listed) > (most := settings.TOOLSNODE_MAX_FILE_ROWS):
        raise forms.ValidationError(problem("too_many_documents", most=f"{most:,}").translated)
    return [_entry(each) for each in listed if isinstance(each, dict)]


def stored_files(listed: list[JsonObject], user: Actor) -> list[Attachment | FailedFile]:
    readable = readable_attachments(user, {entry["attachment"] for entry in listed if "attachment" in entry})
    found, gone = {str(each.id): each for each in readable}, _("It is no longer stored. Drop it again.")
    return [
        found.get(entry.get("attachment", "")) or FailedFile(entry["name"], entry.get("reason", gone))
        for entry in listed
    ]


def _entry(given: JsonObject) -> JsonObject:
    name = clean_name(str(given.get("name", "")))
    if _is_uploaded(given):
        return {"name": name, "attachment": given["attachment"]}
    return {"name": name, "reason": printable(str(given.get("reason", ""))[:300])}


def _is_uploaded(given: object) -> bool:
    return isinstance(given, dict) and is_reference({"attachment": given.get("attachment")})

"""Posting an event."""

import re
from functools import partial
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction

from engine import access, audit_log
from engine.actors import Actor, ScopedToken
from engine.attachments import admit_references, lock_attachments
from engine.core.attachments import may_hold_references
from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.core.events import EVENT_NAME_PATTERN, LONGEST_EVENT_NAME, key_as_text, match_digest
from engine.core.values import JsonObject, digest, encode
from engine.events.delivery import offer_event_now
from engine.models import Attachment, Event, EventAttachment, InboundWebhook
from engine.runtime import clock
from engine.subjects.digests import keyed_digest


def post_event(
    name: str,
    key: object,
    data: Any,
    *,
    user: Actor,
    id: object = None,
    webhook: InboundWebhook | None = None,
    webhook_message: JsonObject | None = None,
) -> tuple[Event, bool]:
    """The event, and whether it is new. An `id` that came before with this name gives the earlier event."""
    access.require_event(user, name)
    check_event_name(name, "name")
    text, given_id = key_as_text(key, "key"), None if id is None else key_as_text(id, "id")
    # A scoped token can neither find nor use up the ids of other users.
    sender = f"user {user.pk}" if isinstance(user, ScopedToken) else webhook and webhook.pk
    event = Event(
        name=name,
        key=text,
        match=match_digest(name, text),
        data=event_data(data),
        id_digest=given_id and digest([name, given_id, sender]),
        webhook_message=webhook_message,
    )
    digests = [event.id_digest, keyed_digest(event.id_digest)] if event.id_digest else []
    repeated = Event.objects.filter(id_digest__in=digests).defer("data")  # Erasure leaves the keyed one.
    if given_id and (earlier := repeated.first()):
        return earlier, False
    attachments: list[Attachment] = []
    if webhook is None and may_hold_references(event.data):  # A webhook's sender may read no attachment.
        data, attachments = admit_references(user, data, "data")
        event.data = event_data(data)
    try:
        with transaction.atomic():
            lock_attachments(attachments)
            event.created_at = clock.now_datetime()
            event.save()
            EventAttachment.objects.bulk_create(
                EventAttachment(event=event, attachment=each) for each in attachments
            )
            through = webhook and webhook.name
            audit_log.record("event.posted", user, name, key=text, id=given_id, webhook=through)
            transaction.on_commit(partial(offer_event_now, event))
    except IntegrityError:
        if given_id and (earlier := repeated.first()):  # The same `id` was posted twice at once.
            return earlier, False
        raise
    return event, True


def check_event_name(name: str, *path: str) -> None:
    if len(name) > LONGEST_EVENT_NAME or not re.fullmatch(EVENT_NAME_PATTERN, name):
        message = (
            f"It must have 1 to {LONGEST_EVENT_NAME} letters, digits or any of _ . : / -, "
            "and begin with a letter, a digit or _."
        )
        raise InvalidInput(Fault(path, message))


def event_data(data: Any) -> str:
    """The data as JSON text, once it is known to be within the limits, as a step's output too."""
    text, limit = encode(data, "data"), settings.TOOLSNODE_MAX_EVENT_BYTES
    if (size := len(text.encode())) > limit:
        message = f"It has {size:,} bytes, over the limit of {limit:,} (TOOLSNODE_MAX_EVENT_BYTES)."
        raise TooLarge(Fault(("data",), message))
    encode({"data": data})
    return text

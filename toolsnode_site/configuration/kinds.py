"""The kinds of file other than flows. Each has the fields of its admin form, and is checked by that form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django.db import models
from django.forms import ModelForm

from engine.core.values import JsonObject, digest
from engine.models import Callback, InboundWebhook, Schedule
from engine.models.outbox import Destination
from engine.web.forms.destinations import DestinationForm
from engine.web.forms.triggers import InboundWebhookForm, ScheduleForm
from review.admin.channels import ChannelForm, ChannelInline
from review.models import Queue
from review.notices.models import Channel

_PLAIN_PATH = re.compile(r"(/+([a-z_.-]{0,20}|v\d))*")


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    model: type[models.Model]
    form: "type[ModelForm[Any]]"
    fields: tuple[str, ...]
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The key in the file of each field whose own name would not do."""
    owner: str = ""
    """For a destination, the field that says whose it is."""

    def key_of(self, field: str) -> str:
        return self.renamed.get(field, field)

    def field(self, name: str) -> Any:
        return self.model._meta.get_field(name)

    def all(self) -> models.QuerySet[Any]:
        return Queue.objects.all() if self.model is Queue else self.model._default_manager.order_by("pk")

    def name_of(self, stored: Any) -> str:
        """A destination that no file has named is named by its address, and numbered if that is shared."""
        if stored.name:
            return str(stored.name)
        owner = getattr(stored, self.owner)
        earlier = self.all().filter(**{self.owner: owner}, address=stored.address, pk__lt=stored.pk).count()
        return f"{owner}-{digest(stored.address)[:6]}" + (f"-{earlier + 1}" if earlier else "")

    def describe(self, stored: Any, *, members: bool = False) -> JsonObject:
        """What its file says, without the fields that have their defaults. Its address may be a secret."""
        described = {"kind": self.name, "name": self.name_of(stored)}
        for name in self.fields:
            value, column = getattr(stored, name), self.field(name)
            if name in self.renamed or value != column.get_default():
                described[self.key_of(name)] = str(value) if column.is_relation else tidied(value)
        if members:
            return described | {"members": sorted(map(str, stored.members.all()))}
        return described


def tidied(value: Any) -> Any:
    """Forms strip the ends of a text, and browsers send CRLF. Neither makes it differ from its file."""
    return value.replace("\r\n", "\n").strip() if isinstance(value, str) else value


def has_secret_address(stored: object) -> bool:
    """Whether its URL may be a secret. One with no query, whose path is plain words, is not."""
    if not isinstance(stored, Destination) or stored.by_email or stored.address.startswith("credential:"):
        return False
    if isinstance(stored, Channel) and stored.kind == Channel.Kind.SLACK:
        return True
    url = urlsplit(stored.address)
    return "@" in url.netloc or bool(url.query or url.fragment) or not _PLAIN_PATH.fullmatch(url.path)


_CHANNEL_COLUMNS = {each.name for each in Channel._meta.fields}
KINDS = {
    kind.name: kind
    for kind in (
        Kind(name="queue", model=Queue, form=ModelForm, fields=("guidelines", "undo_seconds")),
        Kind(
            name="channel",
            model=Channel,
            form=ChannelForm,
            fields=("queue", *(name for name in ChannelInline.fields if name in _CHANNEL_COLUMNS)),
            renamed={"kind": "type"},
            owner="queue",
        ),
        Kind(
            name="schedule",
            model=Schedule,
            form=ScheduleForm,
            fields=("flow", "user", "enabled", "cron", "time_zone", "input"),
        ),
        Kind(
            name="webhook",
            model=InboundWebhook,
            form=InboundWebhookForm,
            fields=("flow", "event", "event_key", "event_data", "user", "enabled", "secret_credential"),
        ),
        Kind(
            name="callback",
            model=Callback,
            form=DestinationForm,
            fields=("flow", "address", "enabled", "secret_credential"),
            owner="flow",
        ),
    )
}

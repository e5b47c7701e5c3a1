"""Composes and sends an email, for the `email` tool and for the outbox."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from typing import Any

import idna
from django.conf import settings

from engine.core.attachments import OpenAttachment
from engine.core.values import JsonObject
from engine.net.failures import excerpt, misconfigured, not_done, refused
from engine.net.smtp import Delivery, deliver

_FULL_STOP_IN_NAME = {"period in 'phrase'", "comment found without atom"}
"""The defects that Python reports for `Acme Inc. <a@b.example>`.

They are harmless, since the name is quoted on writing.
"""


def send_email(
    input_data: JsonObject,
    config: Mapping[str, Any],
    idempotency_key: str,
    files: Sequence[OpenAttachment] = (),
) -> JsonObject:
    """Sends the `email` tool's message. Either everyone in `to` gets it, or nobody does."""
    message, sender, people = _compose(input_data, config, idempotency_key)
    for file in files:
        _attach(message, file)
    everyone = list(dict.fromkeys(each for group in people.values() for each in group))
    sent = deliver(config.get("server", "smtp"), message, sender, everyone, required=people["to"])
    return {"message_id": str(message["Message-ID"]), "accepted": sent.accepted, "refused": sent.refused}


def send_notice(input_data: JsonObject, idempotency_key: str, *, done: Collection[str]) -> Delivery:
    """Sends to each address in `to` that is not in `done`. One refused recipient does not stop the others."""
    message, sender, people = _compose(input_data, {}, idempotency_key)
    waiting = [each for each in dict.fromkeys(people["to"]) if each not in done]
    return deliver("smtp", message, sender, waiting, required=())


def _compose(
    input_data: JsonObject, config: Mapping[str, Any], idempotency_key: str
) -> tuple[EmailMessage, str, dict[str, list[str]]]:
    """The message, its sender's address, and the addresses in `to`, `cc` and `bcc`."""
    if not (sender_text := config.get("sender", settings.TOOLSNODE_EMAIL_FROM)):
        raise misconfigured(
            "There is no sender. Give `sender`, or have the operator set TOOLSNODE_EMAIL_FROM."
        )
    sender = _address(sender_text)
    people = {key: _recipients(input_data.get(key, [])) for key in ("to", "cc", "bcc")}
    if not people["to"]:
        raise refused("`to` has no address.")

    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"], message["To"] = sender, people["to"]
    if people["cc"]:
        message["Cc"] = people["cc"]
    if input_data.get("reply_to"):
        message["Reply-To"] = _address(input_data["reply_to"])
    message["Subject"] = _one_line(input_data["subject"])
    message["Date"] = formatdate(usegmt=True)
    message_id = f"<{hashlib.sha256(idempotency_key.encode()).hexdigest()[:32]}@{sender.domain}>"
    message["Message-ID"] = message_id
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(input_data["body"])
    addresses = {key: [each.addr_spec for each in group] for key, group in people.items()}
    return message, sender.addr_spec, addresses


def _attach(message: EmailMessage, file: OpenAttachment) -> None:
    """Text goes as base64 too, so that its line ends arrive unchanged."""
    try:
        content = file.path.read_bytes()
    except OSError as error:
        raise not_done(
            f"'{file.name}' cannot be read, so nothing was sent: {error.strerror}.", "storage"
        ) from None
    kind, _, subtype = file.type.partition("/")
    charset = {"charset": "utf-8"} if kind == "text" else {}
    message.add_attachment(content, kind, subtype, filename=_one_line(file.name), params=charset)


def _one_line(text: str) -> str:
    """Python decodes an encoded word in a header's value, and one may hide a line break."""
    return " ".join(text.replace("\0", " ").replace("=?", "= ?").split())


def _recipients(given: str | list[str]) -> list[Address]:
    addresses = [_address(each) for each in ([given] if isinstance(given, str) else given) if each]
    domains = [_ascii_domain(each) for each in settings.TOOLSNODE_EMAIL_DOMAINS]
    for each in addresses:
        if domains and each.domain.lower() not in domains:
            raise refused(
                f"Mail to {each.domain} is not allowed by TOOLSNODE_EMAIL_DOMAINS.", "address_refused"
            )
    return addresses


def _address(text: str) -> Address:
    """Parses exactly one address, so that a value from a run's input cannot add recipients or headers."""
    try:
        if text.isprintable() and "=?" not in text and len(text) < 1000:
            header = SMTP.header_factory("To", text)
            (address,) = header.addresses
            defects = set(map(str, header.defects)) - _FULL_STOP_IN_NAME
            if address.username and address.domain and not defects:
                return Address(address.display_name, address.username, _ascii_domain(address.domain))
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError, MessageError):
        pass
    raise refused(f"{excerpt(text)!r} is not one email address. Give several as a list.")


def _ascii_domain(domain: str) -> str:
    """Encodes by IDNA 2008. Python's own codec follows IDNA 2003, which turns `straße` into `strasse`."""
    return domain if domain.isascii() else idna.encode(domain, uts46=True).decode()

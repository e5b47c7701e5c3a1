"""Makes one attempt to deliver a message, with the same clients and address checks as the tools use."""

import asyncio
from http import HTTPStatus

import httpx

from engine.core.errors import ToolError
from engine.core.values import dump
from engine.credentials import credential
from engine.models import Message
from engine.models.outbox import Destination
from engine.net.client import Request, parse_url, send
from engine.net.failures import not_done
from engine.net.mail import send_notice
from engine.outbox.signing import signed_headers

WEBHOOK_SECONDS = 15.0
_CREDENTIAL = "credential:"


class Gone(ToolError):
    """The receiver answered 410, by which Standard Webhooks means that it wants no more messages."""


def deliver(to: Destination, message: Message) -> str:
    """Raises `ToolError` unless the message was accepted.

    Returns a remark if some recipients were refused.
    """
    if to.by_email:
        return _send_email(to, message)
    body = dump(message.body)
    headers = {"Content-Type": "application/json", **signed_headers(to, str(message.key), body)}
    request = Request(
        method="POST",
        url=url_of(to.address),
        headers=headers,
        body=body.encode(),
        accept=[HTTPStatus.GONE],
        follow_redirects=False,
    )
    try:
        reply = asyncio.run(asyncio.wait_for(send(request), WEBHOOK_SECONDS))
    except TimeoutError:
        raise not_done(f"{request.url.host} did not answer within {WEBHOOK_SECONDS:g} seconds.") from None
    if reply.status == HTTPStatus.GONE:
        raise Gone(f"{request.url.host} answered 410 Gone: it wants no more messages.", retryable=False)
    return ""


def host_for(to: Destination) -> str | None:
    """The host that gets the destination's messages. None if its address is unusable."""
    if to.by_email:
        return "the mail server"
    try:
        return url_of(to.address).netloc.decode()
    except ToolError:
        return None


def _send_email(to: Destination, message: Message) -> str:
    """A recipient whom the server defers is tried again, and those who have the message are not."""
    if (email := to.email_for(message)) is None:
        return "It was no longer needed, and was not sent."
    done = message.body.get("accepted", [])
    sent = send_notice({"to": recipients(to.address)} | email, str(message.key), done=done)
    if sent.deferred:
        Message.objects.filter(id=message.pk).update(body=message.body | {"accepted": done + sent.accepted})
        raise ToolError(f"The mail server deferred {', '.join(sent.deferred)}.", kind="email")
    remark = f"The mail server refused {', '.join(sent.refused)}." if sent.refused else ""
    if not (done or sent.accepted):
        raise ToolError(remark, retryable=False, kind="email")
    return remark


def recipients(address: str) -> list[str]:
    return address.replace(",", " ").split()


def url_of(address: str) -> httpx.URL:
    named = address.startswith(_CREDENTIAL)
    return parse_url(credential(address.removeprefix(_CREDENTIAL)) if named else address)

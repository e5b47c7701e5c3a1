"""Hands a message to a mail server, and tells a refusal from a message that may have gone."""

import smtplib
import ssl
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import EmailMessage
from functools import cache
from urllib.parse import SplitResult, unquote, urlsplit

from engine.core.errors import ToolError
from engine.credentials import credential
from engine.net.failures import excerpt, maybe_done, misconfigured, not_done, refused
from engine.net.tls import new_tls_context

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class Delivery:
    accepted: list[str]
    refused: list[str]
    """The recipients that were refused permanently, with a 5xx code."""
    deferred: list[str]
    """The recipients that were refused temporarily, with a 4xx code, as in greylisting."""


def deliver(
    server: str, message: EmailMessage, sender: str, recipients: list[str], *, required: Collection[str]
) -> Delivery:
    """Sends the message to the recipients that the server accepts.

    If `required` is not empty, nobody gets it when one of those is refused or when anyone is deferred. The
    whole call can then be made again, and nobody gets the message twice.
    """
    with closing(_connect(server)) as connection:
        try:
            refusals = _send_envelope(connection, sender, recipients)
        except OSError as error:
            raise not_done(f"The mail server broke off: {excerpt(error)}") from None
        deferred = [each for each, (code, _) in refusals.items() if code < 500]
        accepted = [each for each in recipients if each not in refusals]
        rejected = [each for each in refusals if each not in deferred]
        obstacles = [*(each for each in rejected if each in required), *deferred] if required else []
        if obstacles:
            raise _refusal(*refusals[obstacles[0]], about=obstacles[0])
        if not accepted:
            return Delivery([], rejected, deferred)
        try:
            code, reply = connection.data(message.as_bytes())
        except smtplib.SMTPResponseException as error:
            raise _refusal(error.smtp_code, error.smtp_error) from None
        except OSError as error:
            raise maybe_done(f"The mail server broke off: {excerpt(error)}", once=True) from None
        if code != 250:
            raise _refusal(code, reply)
        with suppress(OSError):
            connection.quit()
    return Delivery(accepted, rejected, deferred)


def _send_envelope(
    connection: smtplib.SMTP, sender: str, recipients: list[str]
) -> dict[str, tuple[int, bytes]]:
    """Sends MAIL and RCPT, and returns the server's reply for each recipient that it did not accept."""
    code, reply = connection.mail(sender)
    if code != 250:
        raise _refusal(code, reply, about=sender)
    answers = {each: connection.rcpt(each) for each in recipients}
    return {each: answer for each, answer in answers.items() if answer[0] not in (250, 251)}


def _connect(server: str) -> smtplib.SMTP:
    url = _url_of(server)
    host, port = url.hostname or "", url.port or _PORTS[url.scheme]
    connection: smtplib.SMTP | None = None
    try:
        if url.scheme == "smtp+ssl":
            connection = smtplib.SMTP_SSL(host, port, timeout=_SECONDS, context=_tls_context())
        else:
            connection = smtplib.SMTP(host, port, timeout=_SECONDS)
        if url.scheme == "smtp+tls":
            connection.starttls(context=_tls_context())
        connection.ehlo_or_helo_if_needed()
        if url.username:
            connection.login(unquote(url.username), unquote(url.password or ""))
    except OSError as error:
        if connection:
            connection.close()
        if isinstance(error, smtplib.SMTPResponseException):
            raise _refusal(error.smtp_code, error.smtp_error) from None
        raise not_done(f"Could not connect to the mail server '{server}': {excerpt(error)}") from None
    return connection


def _url_of(server: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(credential(server))
        if not unquote(url.netloc.rpartition("@")[0]).isascii():
            raise misconfigured(f"In the credential '{server}', the user and the password must be ASCII.")
        # A bare / ? or # ends the host, so a part of the password would be taken for the host or the port.
        is_whole = "@" not in url.path + url.query + url.fragment
        if url.scheme in _PORTS and url.hostname and is_whole and url.port != 0:
            return url
    raise misconfigured(
        f"The credential '{server}' must be an smtp://, smtp+tls:// or smtp+ssl:// URL. In its user and "
        "password, write / as %2F, ? as %3F, # as %23, [ as %5B, ] as %5D and % as %25."
    )


def _refusal(code: int, reply: bytes | str, about: str = "") -> ToolError:
    """`about` is the address that the server would not take, before it had the message."""
    message = f"The mail server answered {code}: {excerpt(reply)}"
    if about:
        message = f"Nothing was sent. For {about}, the mail server answered {code}: {excerpt(reply)}"
    if code >= 500:
        return refused(message, "email")
    return not_done(message, "email") if code >= 400 or about else maybe_done(message, once=True)


@cache
def _tls_context() -> ssl.SSLContext:
    """SMTP has its own context, because the HTTP client's offers servers the protocol `http/1.1`."""
    return new_tls_context()

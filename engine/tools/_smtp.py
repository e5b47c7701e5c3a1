"""Hands a message to a mail server, and tells a refusal from a message that may have gone."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from functools import cache
from urllib.parse import unquote, urlsplit

from engine.core.errors import ToolError
from engine.credentials import credential
from engine.tools._failures import excerpt, maybe_done, misconfigured, not_done, refused

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
_SECONDS = 60.0


def deliver(server: str, message: EmailMessage, sender: str, recipients: list[str]) -> list[str]:
    """Returns the recipients that the server refused while it took the message for the others."""
    with closing(_connect(server)) as connection:
        try:
            turned_down = connection.send_message(message, sender, recipients)
        except smtplib.SMTPRecipientsRefused as error:
            raise _refusal(*min(error.recipients.values())) from None
        except smtplib.SMTPResponseException as error:
            raise _refusal(error.smtp_code, error.smtp_error) from None
        except smtplib.SMTPNotSupportedError as error:
            raise refused(f"The mail server cannot take the message: {excerpt(error)}", "email") from None
        except OSError as error:
            raise maybe_done(f"The mail server broke off: {excerpt(error)}", once=True) from None
        with suppress(OSError):
            connection.quit()
    return list(turned_down)


def _connect(server: str) -> smtplib.SMTP:
    try:
        url = urlsplit(credential(server))
        host, port = url.hostname, url.port or _PORTS[url.scheme]
    except (ValueError, KeyError):
        host = None
    if not host or url.scheme not in _PORTS:
        raise misconfigured(f"The credential '{server}' must be an smtp://, smtp+tls:// or smtp+ssl:// URL.")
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


def _refusal(code: int, said: bytes | str) -> ToolError:
    message = f"The mail server answered {code}: {excerpt(said)}"
    if 400 <= code < 500:
        return not_done(message, "email")
    return refused(message, "email") if code >= 500 else maybe_done(message, once=True)


@cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()

"""The guarded HTTP client, for every request to an address that a flow or a user chose.

A request has a connection of its own, unless it asks to share one. A shared one may have been closed by the
server unseen, and nobody could then tell whether a POST had arrived.
"""

import re
import ssl
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import IO

import h11
import httpx
from django.conf import settings

from engine.core.errors import OutcomeUnknown, ToolError
from engine.net.address_guard import checked_addresses
from engine.net.auth import Auth, port_of
from engine.net.connection import Connection, Outgoing
from engine.net.failures import excerpt, maybe_done, not_done, refused
from engine.net.idle_connections import Server, idle_connections
from engine.net.reply import Reply
from engine.net.reply_body import read_body, save_body
from engine.net.tls import new_tls_context
from engine.net.upload import Upload

_MOST_REDIRECTS = 5
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade", "accept-encoding")
_USUAL_HEADERS = {"User-Agent": "ToolsNode", "Accept": "*/*", "Accept-Encoding": "gzip"}
_HARMLESS_HEADERS = ("accept", "accept-language", "content-type", "user-agent", "idempotency-key")


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    method: str
    url: httpx.URL
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | Upload | None = None
    download: IO[bytes] | None = None
    """The file that gets the body of a 2xx reply."""
    auth: Auth | None = None
    once: bool = False
    """Whether repeating it could do harm."""
    shares_connection: bool = False
    """Whether to use a connection that an earlier request left open. It has no effect with `once`."""
    accept: Collection[int] = ()
    """The statuses other than 2xx that count as success."""
    may_cut_refusal: bool = False
    """Whether the start of a 4xx or 5xx reply will do, if the whole is over the size limit."""
    follow_redirects: bool = True
    also_allow: Sequence[str] = ()
    """Further allowed hosts, which the operator named in a setting other than TOOLSNODE_HTTP_ALLOW."""
    check_url: Callable[[httpx.URL], None] | None = None
    """Raises `ToolError` for an address that must not be requested. It is asked about each redirect too."""


@cache
def tls_context() -> ssl.SSLContext:
    """Returns one shared context, because loading the certificates takes longer than most requests."""
    return new_tls_context()


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(text) if base else httpx.URL(text)
        if url.userinfo:
            raise refused("An address may not hold a user name or password. Name a credential instead.")
        if url.scheme in ("http", "https") and url.host and 0 < port_of(url) < 65536:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise refused(f"'{excerpt(text)}' is not an http or https address.")


def allow_entry(url: httpx.URL) -> str:
    """The entry of `Request.also_allow` for this address's host and port."""
    host = url.raw_host.decode()
    return f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}"


async def send(request: Request) -> Reply:
    """The accepted reply, or `ToolError`. The caller sets the time limit, by cancelling.

    For a `once` request the error is retryable only if nothing can have happened, and is
    `OutcomeUnknown` if the server may have acted.
    """
    _check_headers(request.headers)
    acted = False
    try:
        for _ in range(_MOST_REDIRECTS + 1):
            if request.check_url:
                request.check_url(request.url)
            reply = await _exchange(request)
            if not _is_followed(request, reply.status, reply.headers):
                if 200 <= reply.status < 300 or reply.status in request.accept:
                    return reply
                raise reply.failure(once=request.once)
            acted = acted or reply.status == 303
            request = _redirected(request, reply)
        raise refused(f"There were more than {_MOST_REDIRECTS} redirects.", "bad_reply")
    except ToolError as error:
        if acted and request.once and not isinstance(error, OutcomeUnknown):
            raise maybe_done(f"After a redirect: {error}", once=True) from None
        raise


def _check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _OWN_HEADERS:
            raise refused(f"The header {excerpt(name)!r} cannot be set.")
        if not (value.isascii() and value.isprintable()):
            raise refused(f"The header '{name}' may hold only printable ASCII.")


def _is_followed(request: Request, status: int, headers: httpx.Headers) -> bool:
    if not request.follow_redirects or "Location" not in headers:
        return False
    # A POST cannot follow a 301: as a GET it would do nothing, and yet succeed. Servers answer 302 both for
    # "it is elsewhere" and for "done, now look there", so no request that changes something can follow that.
    if status == 301:
        return request.method != "POST"
    if status == 302:
        return request.method in ("GET", "HEAD")
    return status in (303, 307, 308)


def _redirected(request: Request, reply: Reply) -> Request:
    old, new = request.url, parse_url(reply.headers["Location"], request.url)
    if (old.scheme, new.scheme) == ("https", "http"):
        raise refused(f"{old.host} redirected from https to http.", "address_refused")
    if request.auth:
        new = request.auth.remove_from(new)
    if (old.scheme, old.netloc) != (new.scheme, new.netloc):
        headers = {
            name: value for name, value in request.headers.items() if name.lower() in _HARMLESS_HEADERS
        }
        request = replace(request, headers=headers, auth=None)
    if reply.status == 303 and request.method != "HEAD":
        headers = {name: value for name, value in request.headers.items() if name.lower() != "content-type"}
        request = replace(request, method="GET", body=None, headers=headers)
    return replace(request, url=new)


async def _exchange(request: Request) -> Reply:
    host, port = request.url.raw_host.decode(), port_of(request.url)
    url, outgoing = request.url, _outgoing(request)
    tls, cause = tls_context() if url.scheme == "https" else None, ""
    for address in await checked_addresses(host, port, [*settings.TOOLSNODE_HTTP_ALLOW, *request.also_allow]):
        server = Server(url.scheme, host, port, address)
        if _is_shared(request) and (connection := idle_connections.get().take(server)):
            try:
                return await _exchange_on(connection, server, request, outgoing)
            except ToolError:
                # With no reply at all, the server has most likely closed the connection for being idle.
                if connection.has_heard:
                    raise
        try:
            connection = await Connection.open(address, port, host, tls)
        except OSError as error:
            cause = excerpt(error) or "it did not answer in time"
            continue
        return await _exchange_on(connection, server, request, outgoing)
    raise not_done(f"Could not connect to {host}:{port}: {cause}")


def _outgoing(request: Request) -> Outgoing:
    given, body = {name.lower() for name in request.headers}, request.body or b""
    fields = {name: value for name, value in _USUAL_HEADERS.items() if name.lower() not in given}
    fields |= {name: value.strip() for name, value in request.headers.items()}
    if body or request.method in ("POST", "PUT", "PATCH"):
        fields["Content-Length"] = str(body.size if isinstance(body, Upload) else len(body))
    headers = httpx.Headers(fields)
    url = request.auth.apply(request.url, headers) if request.auth else request.url
    headers["Host"] = url.netloc.decode()
    return Outgoing(request.method, url.raw_path, headers, body)


def _is_shared(request: Request) -> bool:
    return request.shares_connection and not request.once


async def _exchange_on(connection: Connection, server: Server, request: Request, outgoing: Outgoing) -> Reply:
    try:
        reply = await _receive(request, connection, *await connection.send(outgoing))
    except BaseException as error:
        connection.close()
        if isinstance(error, h11.ProtocolError | OSError | zlib.error):
            message = f"The exchange with {server.host} broke off: {excerpt(error)}"
            raise maybe_done(message, once=request.once) from None
        raise
    if _is_shared(request):
        idle_connections.get().keep_or_close(server, connection)
    else:
        connection.close()
    return reply


async def _receive(request: Request, connection: Connection, status: int, headers: httpx.Headers) -> Reply:
    body = b""
    try:
        if request.download and 200 <= status < 300 and request.method != "HEAD":
            await save_body(headers, connection, request.download)
        elif not _is_followed(request, status, headers):
            may_cut = request.may_cut_refusal and status >= 400
            body = await read_body(headers, connection, settings.TOOLSNODE_HTTP_MAX_BYTES, may_cut=may_cut)
    except ToolError as error:
        if request.once:
            raise maybe_done(f"The status was {status}. {error}", once=True) from None
        raise
    return Reply(url=request.url, status=status, headers=headers, body=body)

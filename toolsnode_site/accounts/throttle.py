"""Counts failed sign-ins in the database, so that the limit holds over all processes.

Failures count against where they come from, never against the account, which a stranger could then lock.
A browser in which the user has signed in before has a count of its own, even at a shared address.
"""

import ipaddress
import secrets
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from engine.runtime import clock
from engine.runtime.locks import lock_row
from toolsnode_site.models import SignInAttempt

_COOKIE = "toolsnode_browser"
_COOKIE_AGE = timedelta(days=365)
_NAMES_PER_ADDRESS = 10
_SALT = "toolsnode_site.throttle"
"""Stored digests of sign-in attempts were made with this salt, so it must never change."""


def begin_attempt(request: HttpRequest, name: str) -> timedelta | None:
    """Counts an attempt, or says how long to wait.

    It counts before the password is checked, so that guesses sent all at once get no more tries.
    """
    origin, account, most = _origin(request, name), _digest(name), settings.TOOLSNODE_SIGN_IN_ATTEMPTS
    with lock_row("sign-in"):
        since = _window_start()
        recent = SignInAttempt.objects.filter(origin=origin, at__gt=since).order_by("-at")
        limiting: list[SignInAttempt] = [*recent.filter(account=account)[most - 1 : most]]
        limiting += recent[most * _NAMES_PER_ADDRESS - 1 : most * _NAMES_PER_ADDRESS]
        if limiting:
            return max(attempt.at for attempt in limiting) - since
        SignInAttempt.objects.create(origin=origin, account=account, at=clock.now_datetime())
        return None


def record_success(request: HttpRequest, response: HttpResponse, name: str) -> None:
    """After a right password: forgets the attempts at that name, and marks the browser as known."""
    SignInAttempt.objects.filter(origin=_origin(request, name), account=_digest(name)).delete()
    response.set_signed_cookie(
        _COOKIE,
        secrets.token_hex(16),
        salt=_digest(name),
        max_age=_COOKIE_AGE,
        secure=settings.TOOLSNODE_HTTPS,
        httponly=True,
        samesite="Lax",
    )


def remove_old_attempts() -> None:
    SignInAttempt.objects.filter(at__lte=_window_start()).delete()


def _window_start() -> datetime:
    return clock.now_datetime() - timedelta(seconds=settings.TOOLSNODE_SIGN_IN_SECONDS)


def _origin(request: HttpRequest, name: str) -> str:
    browser = request.get_signed_cookie(_COOKIE, None, salt=_digest(name), max_age=_COOKIE_AGE)
    return _digest(browser or _network(request))


def _network(request: HttpRequest) -> str:
    peer: str = request.META.get("REMOTE_ADDR", "")
    # Each proxy appends the address that it saw. Earlier entries come from the client: ignore them.
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), peer]
    try:
        address = _address(hops[-1 - settings.TOOLSNODE_PROXIES].strip())
    except (IndexError, ValueError):
        return peer
    if isinstance(address, ipaddress.IPv6Address):
        # One subscriber has a whole /64.
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return str(address)


def _address(hop: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Some proxies add the port, as in `192.0.2.1:5000` and `[2001:db8::1]:5000`."""
    try:
        return ipaddress.ip_address(hop)
    except ValueError:
        return ipaddress.ip_address(urlsplit(f"//{hop}").hostname or "")


def _digest(text: str) -> str:
    # Only a digest is stored, because people sometimes type their password into the name's field.
    return salted_hmac(_SALT, text, algorithm="sha256").hexdigest()

"""WebSocket routes, for signed-in pages of this site alone."""

from typing import Any
from urllib.parse import urlsplit

from channels.auth import AuthMiddlewareStack
from channels.routing import URLRouter
from channels.security.websocket import AllowedHostsOriginValidator, WebsocketDenier
from django.urls import re_path

import engine.web.consumers
import review.web.consumers
import toolsnode_site.web.consumers

_deny = WebsocketDenier.as_asgi()
_patterns = [*engine.web.consumers.websocket_urlpatterns, *review.web.consumers.websocket_urlpatterns]
_patterns += toolsnode_site.web.consumers.websocket_urlpatterns
_routes = AllowedHostsOriginValidator(AuthMiddlewareStack(URLRouter([*_patterns, re_path("", _deny)])))


async def sockets(scope: dict[str, Any], receive: Any, send: Any) -> None:
    await (_routes if _same_origin(dict(scope["headers"])) else _deny)(scope, receive, send)


def _same_origin(headers: dict[bytes, bytes]) -> bool:
    # Channels accepts an allowed host on any port, and cookies are sent to every port alike.
    try:
        origin = urlsplit(headers.get(b"origin", b"").decode("latin1")).netloc.lower()
    except ValueError:
        return False
    return bool(origin) and origin == headers.get(b"host", b"").decode("latin1").lower()

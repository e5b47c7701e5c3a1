"""The ASGI application: static files, the API, pages and sockets."""

import os
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from django.core.asgi import get_asgi_application
from servestatic import ServeStaticASGI

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolsnode_site.settings")
_pages = get_asgi_application()

# These import models, which Django has only now set up.
from toolsnode_site.web.api.handler import PROBES, ApiHandler  # noqa: E402
from toolsnode_site.web.sockets import sockets  # noqa: E402

_api = ApiHandler()


async def _dynamic(scope: Any, receive: Any, send: Any) -> None:
    is_api = scope["path"].startswith("/api/") and scope["path"] != "/api/v1/docs"
    await (_api if is_api or scope["path"] in PROBES else _pages)(scope, receive, send)


_http = ServeStaticASGI(_dynamic, autorefresh=settings.DEBUG, allow_all_origins=False)
# Files are served from where they lie, so there is nothing to collect. The folder added last wins.
for _storage in reversed([each for finder in get_finders() for each in finder.storages.values()]):  # type: ignore[attr-defined]
    _http.add_files(_storage.location, prefix=settings.STATIC_URL)

application = ProtocolTypeRouter({"http": _http, "websocket": sockets})

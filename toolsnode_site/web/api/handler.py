"""Serves the API without the pages' middleware: sessions, CSRF and languages each cost thread hops.

Django has no public way to give one handler its own middleware, so `ApiHandler` uses private attributes of
`BaseHandler`. pyproject.toml limits Django's version, and test_library_internals.py fails if they change.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.exception import convert_exception_to_response
from django.db import connection, connections
from django.http import HttpRequest, HttpResponse
from django.middleware.security import SecurityMiddleware

from toolsnode_site.web.api.bodies import body_too_large
from toolsnode_site.web.api.errors import answer, refusal

MOST_IDLE_THREADS = 16
PROBES = ("/healthz", "/readyz")
"""Answered under any host name: a load balancer asks by address."""


class ApiHandler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self._idle: list[ThreadPoolExecutor] = []

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # Each request has a thread to itself, as in Django's handler, but an idle one where there is one.
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "api", _keep_sqlite_open)
        async with ThreadSensitiveContext(executor=thread):
            await self.handle(scope, receive, send)
        if len(self._idle) < MOST_IDLE_THREADS:
            self._idle.append(thread)
        else:
            thread.submit(connections.close_all)
            thread.shutdown(wait=False)

    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware: list[Any] = []
        self._template_response_middleware: list[Any] = []
        self._exception_middleware: list[Any] = []
        self._security = SecurityMiddleware(self._respond)
        self._middleware_chain = convert_exception_to_response(self._respond)

    async def _respond(self, request: HttpRequest) -> Any:
        response = self._refuse(request) or await self._get_response_async(request)  # type: ignore[attr-defined]
        if response.status_code == 405:
            allowed = response["Allow"]
            response = refusal(405, f"This route takes {allowed}, not {request.method}.", {"Allow": allowed})
        return self._security.process_response(request, response)

    def _refuse(self, request: HttpRequest) -> HttpResponse | None:
        if request.path in PROBES:
            return None
        try:
            request.get_host()
        except DisallowedHost:
            return refusal(400, "The request's host is not in TOOLSNODE_ALLOWED_HOSTS.")
        if int(request.META.get("CONTENT_LENGTH") or 0) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            return answer(request, body_too_large())
        return self._security.process_request(request)


def _keep_sqlite_open() -> None:
    # For this thread alone. Opening the file costs more than most requests; PostgreSQL has its pool.
    if connection.vendor == "sqlite":
        connection.settings_dict = {**connection.settings_dict, "CONN_MAX_AGE": None}

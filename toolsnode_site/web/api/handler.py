"""Serves the API without the pages' middleware: sessions, CSRF and languages each cost thread hops.

Django has no public way to give one handler its own middleware, so `ApiHandler` uses private attributes of
`BaseHandler`. pyproject.toml limits Django's version, and test_library_internals.py fails if they change.
"""

from typing import Any

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse
from django.middleware.security import SecurityMiddleware

from engine.runtime.request_threads import request_thread
from toolsnode_site.web.api.bodies import body_too_large
from toolsnode_site.web.api.errors import answer, refusal

PROBES = ("/healthz", "/readyz")
"""Answered under any host name: a load balancer asks by address."""


class ApiHandler(ASGIHandler):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async with request_thread():
            await self.handle(scope, receive, send)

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

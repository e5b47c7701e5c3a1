"""Serves the API without the pages' middleware: sessions, CSRF and languages each cost thread hops.

Django has no public way to give one handler its own middleware, so `ApiHandler` uses private attributes of
`BaseHandler`. pyproject.toml limits Django's version, and test_library_internals.py fails if they change.
"""

from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse
from django.middleware.security import SecurityMiddleware

from engine.runtime.gathering import Gatherer
from engine.runtime.request_threads import request_thread
from toolsnode_site.web.api.bodies import body_too_large
from toolsnode_site.web.api.errors import answer, refusal
from toolsnode_site.web.api.starts import START_PATH, StartRequest, Starts

PROBES = ("/healthz", "/readyz")
"""Answered under any host name: a load balancer asks by address."""


class ApiHandler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self._starts = Gatherer(Starts().start)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["method"] == "POST" and (start := START_PATH.fullmatch(scope["path"])):
            message = await receive()
            if response := await self._start_quickly(start[1], scope, message):
                await self.send_response(response, send)
                return
            receive = _replaying(message, receive)
        async with request_thread():
            await self.handle(scope, receive, send)

    async def _start_quickly(self, flow: str, scope: Any, message: dict[str, Any]) -> Any:
        """The response to a start that was gathered with others, or None if it is left to its route."""
        # A body that comes in several messages is large, and checking it would hold up the other starts.
        if message["type"] != "http.request" or message.get("more_body") or scope["query_string"]:
            return None
        request = ASGIRequest(scope, BytesIO())
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or self._refuse(request):
            return None
        try:
            run = await self._starts.ask(StartRequest(flow, token.strip(), message.get("body", b"")))
        except Exception as error:  # The run may have been committed, so the route must not start it again.
            response = answer(request, error)
        else:
            if run is None:
                return None
            response = HttpResponse(run, status=201, content_type="application/json")
        response["Content-Length"] = len(response.content)
        return self._security.process_response(request, response)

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


def _replaying(message: dict[str, Any], receive: Any) -> Any:
    """An ASGI `receive` that first gives this message, which was taken from it."""
    taken = [message]

    async def replay() -> Any:
        return taken.pop() if taken else await receive()

    return replay

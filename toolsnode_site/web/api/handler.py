"""Serves the API without the pages' middleware: sessions, CSRF and languages each cost thread hops.

Django has no public way to give one handler its own middleware, so `ApiHandler` uses private attributes of
`BaseHandler`. pyproject.toml limits Django's version, and test_library_internals.py fails if they change.
"""

from contextlib import closing
from io import BytesIO
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIHandler, ASGIRequest, get_script_prefix
from django.core.handlers.exception import convert_exception_to_response
from django.core.signals import request_started
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.security import SecurityMiddleware
from django.urls import set_script_prefix
from django.utils.log import log_response

from engine.runtime.gathering import Gatherer
from engine.runtime.request_threads import request_thread
from toolsnode_site.web.api.bodies import UPLOAD_PATH, body_too_large
from toolsnode_site.web.api.decisions import DECISION_PATH, Decisions
from toolsnode_site.web.api.errors import answer, refusal
from toolsnode_site.web.api.starts import START_PATH, StartRequest, Starts

PROBES = ("/healthz", "/readyz")
"""Answered under any host name: a load balancer asks by address."""


class ApiHandler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self._starts = Gatherer(Starts().start)
        self._decisions = Decisions()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["method"] == "POST" and (start := START_PATH.fullmatch(scope["path"])):
            message = await receive()
            if response := await self._start_quickly(start[1], scope, message):
                await self.send_response(response, send)
                return
            receive = _replaying(message, receive)
        elif scope["method"] == "POST" and (decision := DECISION_PATH.fullmatch(scope["path"])):
            message = await receive()
            if (
                message["type"] == "http.request"
                and not message.get("more_body")
                and not scope["query_string"]
            ):
                async with request_thread():
                    response = await sync_to_async(self._decide)(
                        int(decision[1]), scope, message.get("body", b"")
                    )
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

    def _decide(self, task_id: int, scope: Any, body: bytes) -> HttpResponseBase:
        """Does what `handle` does, in one visit to a thread instead of three: a run is waiting."""
        set_script_prefix(get_script_prefix(scope))
        request_started.send(sender=type(self), scope=scope)
        request = ASGIRequest(scope, BytesIO(body))
        route: Any = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]
        with closing(
            self._refuse(request) or self._decisions.decide(request, task_id) or route(request)
        ) as response:
            if response.status_code >= 400:
                log_response(
                    "%s: %s", response.reason_phrase, request.path, response=response, request=request
                )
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
        length = int(request.META.get("CONTENT_LENGTH") or 0)
        if length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE and request.path != UPLOAD_PATH:
            return answer(request, body_too_large())
        return self._security.process_request(request)


def _replaying(message: dict[str, Any], receive: Any) -> Any:
    """An ASGI `receive` that first gives this message, which was taken from it."""
    taken = [message]

    async def replay() -> Any:
        return taken.pop() if taken else await receive()

    return replay

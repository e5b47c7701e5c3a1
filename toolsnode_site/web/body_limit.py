"""Refuses a body that is too large as soon as that is known. Daphne would store all of it first."""

from io import BytesIO
from typing import IO, Any

from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse, parse_cookie
from django.template.loader import render_to_string
from django.utils import translation

from engine.core.errors import Fault, TooLarge
from engine.runner.gc_tuning import GarbageMeter
from toolsnode_site.web.api.bodies import UPLOAD_PATH, body_too_large
from toolsnode_site.web.api.errors import answer
from toolsnode_site.web.csp import STRICT
from toolsnode_site.web.large_bodies import LARGE_BYTES
from toolsnode_site.web.twisted_internals import request_path

_FORM_BYTES = 1024 * 1024
"""Room for the rest of the form around a file. The view checks the file's exact size."""
_LINGER_SECONDS = 30
_BODY_LIMIT = "TOOLSNODE_MAX_BODY_BYTES"
_UPLOAD_PAGE = b"/attachments/"
"""Every file field for an attachment uploads there, and its form then carries only the reference."""
_bodies = GarbageMeter()


class BoundedFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = _BoundedRequest
        return protocol


class _BoundedRequest(WebRequest):  # type: ignore[misc]
    content: IO[bytes]
    large_body: IO[bytes] | None = None
    """See `toolsnode_site.web.large_bodies`."""
    _refused = False
    _limit = _BODY_LIMIT
    _bytes_left = 0

    def __init__(self, *args: Any) -> None:
        # Twisted would parse a whole upload on the event loop, and nothing reads the result.
        super().__init__(*args, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:
        is_form = self._header("content-type").lower().startswith("multipart/form-data")
        if is_form:
            self._limit = _limit_of_form(request_path(self.channel))
        self._bytes_left = getattr(settings, self._limit) + (0 if self._limit == _BODY_LIMIT else _FORM_BYTES)
        if length is not None and length > self._bytes_left:
            self._refuse()
        else:
            super().gotLength(length)

    def handleContentChunk(self, data: bytes) -> None:
        self._bytes_left -= len(data)
        if self._refused:
            return
        if self._bytes_left < 0:
            self.content.close()
            self._refuse()
        else:
            super().handleContentChunk(data)

    def requestReceived(self, *line: bytes) -> None:
        if self._refused:
            return
        _bodies.add(size := self.content.tell())
        if self._limit != _BODY_LIMIT:  # Django takes a form that came in chunks, with no length, for empty.
            self.requestHeaders.setRawHeaders(b"content-length", [b"%d" % size])
        if size > LARGE_BYTES:
            self.large_body, self.content = self.content, BytesIO()
        super().requestReceived(*line)

    def _refuse(self) -> None:
        self._refused = True
        self.requestHeaders.removeHeader(b"expect")
        response = self._refusal()
        response["Content-Length"], response["Connection"] = len(response.content), "close"
        self.transport.write(b"HTTP/1.1 413 Content Too Large\r\n" + response.serialize())
        # Many clients send everything before they read. Closing now would reset the connection, and lose
        # them the answer, so for a while what they send is thrown away.
        self.channel.dataReceived = lambda data: None
        self.channel.callLater(_LINGER_SECONDS, self.transport.abortConnection)

    def _refusal(self) -> HttpResponse:
        request = HttpRequest()
        name, path = self._limit, request_path(self.channel)
        limit = f"{getattr(settings, name):,}"
        if "text/html" not in self._header("accept") or path.startswith(b"/api/"):
            message = f"The file is over the limit of {limit} bytes ({name})."
            if path == _UPLOAD_PAGE:
                return JsonResponse({"message": message}, status=413)
            return answer(request, body_too_large() if name == _BODY_LIMIT else TooLarge(Fault((), message)))
        request.COOKIES = parse_cookie(self._header("cookie"))
        request.META["HTTP_ACCEPT_LANGUAGE"] = self._header("accept-language")
        with translation.override(translation.get_language_from_request(request)):
            page = render_to_string("413.html", {"limit": limit, "setting": name})
        return HttpResponse(page, status=413, headers={"Content-Security-Policy": STRICT})

    def _header(self, name: str) -> str:
        value: bytes = self.getHeader(name.encode()) or b""
        return value.decode("latin-1")


def _limit_of_form(path: bytes) -> str:
    """The setting that limits a multipart form which is sent there."""
    if path.partition(b"?")[0] in (UPLOAD_PATH.encode(), _UPLOAD_PAGE):
        return "TOOLSNODE_MAX_ATTACHMENT_BYTES"
    return _BODY_LIMIT if path.startswith(b"/api/") else "TOOLSNODE_MAX_FILE_BYTES"

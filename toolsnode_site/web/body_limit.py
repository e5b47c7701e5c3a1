"""Refuses a body that is too large as soon as that is known. Daphne would store all of it first."""

from typing import Any

from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from django.http import HttpRequest, HttpResponse, parse_cookie
from django.template.loader import render_to_string
from django.utils import translation

from engine.core.errors import Fault, TooLarge
from engine.runner.gc_tuning import GarbageMeter
from toolsnode_site.web.api.bodies import body_too_large
from toolsnode_site.web.api.errors import answer
from toolsnode_site.web.csp import STRICT
from toolsnode_site.web.twisted_internals import request_path

_FORM_BYTES = 1024 * 1024
"""Room for the rest of the form around a file. The view checks the file's exact size."""
_LINGER_SECONDS = 30
_bodies = GarbageMeter()


class BoundedFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = _BoundedRequest
        return protocol


class _BoundedRequest(WebRequest):  # type: ignore[misc]
    _refused = _is_upload = False
    _bytes_left = 0

    def __init__(self, *args: Any) -> None:
        # Twisted would parse a whole upload on the event loop, and nothing reads the result.
        super().__init__(*args, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:
        is_form = self._header("content-type").lower().startswith("multipart/form-data")
        self._is_upload = is_form and not request_path(self.channel).startswith(b"/api/")
        self._bytes_left = (
            settings.TOOLSNODE_MAX_FILE_BYTES + _FORM_BYTES
            if self._is_upload
            else settings.TOOLSNODE_MAX_BODY_BYTES
        )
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
        if not self._refused:
            _bodies.add(self.content.tell())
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
        name = "TOOLSNODE_MAX_FILE_BYTES" if self._is_upload else "TOOLSNODE_MAX_BODY_BYTES"
        limit = f"{getattr(settings, name):,}"
        if "text/html" not in self._header("accept") or request_path(self.channel).startswith(b"/api/"):
            file_too_large = TooLarge(Fault((), f"The file is over the limit of {limit} bytes ({name})."))
            return answer(request, file_too_large if self._is_upload else body_too_large())
        request.COOKIES = parse_cookie(self._header("cookie"))
        request.META["HTTP_ACCEPT_LANGUAGE"] = self._header("accept-language")
        with translation.override(translation.get_language_from_request(request)):
            page = render_to_string("413.html", {"limit": limit, "setting": name})
        return HttpResponse(page, status=413, headers={"Content-Security-Policy": STRICT})

    def _header(self, name: str) -> str:
        value: bytes = self.getHeader(name.encode()) or b""
        return value.decode("latin-1")

"""The routes that a scoped token may call. Every other is closed to it, and so is any that is added later."""

from django.http import HttpRequest

from engine.core.errors import Forbidden

_RUN = "api/v1/runs/<uuidstr:run_id>"
_OPEN = {
    ("POST", "api/v1/flows/<name>/runs"),
    ("POST", "api/v1/flows/<name>/runs/bulk"),
    ("GET", _RUN),
    ("GET", f"{_RUN}/steps"),
    ("GET", f"{_RUN}/steps/<name>"),
    ("GET", f"{_RUN}/steps/<name>/history"),
    ("POST", f"{_RUN}/cancel"),
    ("POST", "api/v1/attachments"),
    ("GET", "api/v1/attachments/<uuidstr:attachment_id>"),
    ("POST", "api/v1/events"),
}
"""Each of these checks the flow, the run, the file or the event against the token's scope."""


def require_open_route(request: HttpRequest) -> None:
    if not request.resolver_match or (request.method, request.resolver_match.route) not in _OPEN:
        raise Forbidden(
            "This token is scoped. It can only start its flows, upload files, read and cancel the runs that "
            "it started, and post its events."
        )

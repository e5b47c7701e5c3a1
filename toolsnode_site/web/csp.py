"""The content security policy: a page runs only scripts and styles that this site serves as files."""

from django.http import HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

STRICT = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
# django-rq's dashboard and Swagger UI style themselves inline. Inline scripts stay refused there too.
INLINE_STYLES = f"{STRICT}; style-src 'self' 'unsafe-inline'"
_STYLED_INLINE = ("/admin/django_rq/", "/api/v1/docs")


class ContentSecurityPolicy(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        policy = INLINE_STYLES if request.path_info.startswith(_STYLED_INLINE) else STRICT
        response.headers.setdefault("Content-Security-Policy", policy)
        return response

"""The decorator that every page's view uses."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.views.decorators.cache import never_cache

from engine.core.errors import Forbidden, NotFound


def page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Requires a signed-in user, and turns the engine's refusals into the 403 and 404 pages."""

    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, **kwargs)
        except NotFound as error:
            raise Http404(str(error)) from None
        except Forbidden as error:
            raise PermissionDenied(str(error)) from None

    return never_cache(login_required(guarded))

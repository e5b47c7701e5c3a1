"""The two pages of single sign-on: one sends a person to the provider, and the other takes them back."""

import logging
import re
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from functools import wraps

from django.conf import settings
from django.contrib.auth import login
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from engine.outbox import link
from toolsnode_site.accounts.sign_on.errors import SignOnRefused
from toolsnode_site.accounts.sign_on.people import admit

_COOKIE = "toolsnode_sign_on_"
"""With the state after it, so that sign-ins in several tabs do not overwrite each other."""
_ATTEMPT_AGE = timedelta(minutes=15)
_LONGEST_NEXT = 2000
_log = logging.getLogger("toolsnode.sign_on")


def _sign_on_page(view: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if not settings.TOOLSNODE_OIDC_ISSUER:
            raise Http404
        try:
            return view(request)
        except SignOnRefused as refusal:
            _log.warning("A sign-in was refused: %s %s", refusal, refusal.detail)
            return render(request, "registration/refused.html", {"why": refusal}, status=refusal.status)

    return never_cache(require_GET(guarded))


@_sign_on_page
def begin(request: HttpRequest) -> HttpResponse:
    """A link leads here, because the policy's `form-action` would stop a form's redirect to the provider."""
    from toolsnode_site.accounts.sign_on import code_flow  # It loads authlib and httpx.

    wanted = request.GET.get("next", "")
    is_own = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    attempt = code_flow.Attempt(
        next=wanted if is_own and len(ascii(wanted)) <= _LONGEST_NEXT else reverse("home"),
        redirect_uri=link(reverse("sign_on_callback")),  # Not from the request, which a proxy may rewrite.
    )
    response = HttpResponseRedirect(code_flow.authorization_url(attempt))
    response.set_cookie(
        _COOKIE + attempt.state,
        signing.dumps(asdict(attempt), salt=_COOKIE + attempt.state),
        max_age=_ATTEMPT_AGE,
        path=reverse("sign_on_callback"),
        secure=settings.TOOLSNODE_HTTPS,
        httponly=True,
        samesite="Lax",
    )
    return response


@_sign_on_page
def callback(request: HttpRequest) -> HttpResponse:
    from toolsnode_site.accounts.sign_on import code_flow, provider  # They load authlib and httpx.

    cookie = _COOKIE + re.sub(r"[^0-9a-f]", "_", request.GET.get("state", ""))
    try:
        kept = signing.loads(request.COOKIES.get(cookie, ""), salt=cookie, max_age=_ATTEMPT_AGE)
    except signing.BadSignature:
        why = _(
            "This sign-in is too old, or did not begin in this browser at %(site)s: its state is unknown."
        )
        raise SignOnRefused(why % {"site": settings.TOOLSNODE_BASE_URL}) from None
    attempt = code_flow.Attempt(**kept)
    if "error" in request.GET:
        raise provider.refused_by_provider(request.GET)
    if not (code := request.GET.get("code")):
        raise provider.unusable("It sent the browser back without a code.")
    login(request, admit(code_flow.verified_claims(attempt, code)))
    # The provider does not say when it removes somebody, so it is asked again after this time.
    request.session.set_expiry(timedelta(hours=settings.TOOLSNODE_OIDC_SESSION_HOURS))
    response = HttpResponseRedirect(attempt.next)
    response.delete_cookie(cookie, path=reverse("sign_on_callback"))
    return response

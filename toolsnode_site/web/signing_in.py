"""The pages for signing in and for changing one's own password."""

import math
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.auth.password_validation import password_validators_help_texts
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from toolsnode_site.accounts import throttle
from toolsnode_site.accounts.changes import set_password, why_no_password


def no_password_page(request: HttpRequest, why: str) -> HttpResponse:
    return render(request, "registration/no_password.html", {"why": why}, status=403)


class _ThrottledForm(AuthenticationForm):
    wait: timedelta | None = None

    def clean(self) -> dict[str, Any]:
        if self.request and not self.errors:
            self.wait = throttle.begin_attempt(self.request, self.cleaned_data["username"])
        if self.wait:
            minutes = math.ceil(self.wait.total_seconds() / 60)
            message = ngettext(
                "Too many failed sign-ins. Try again in %d minute.",
                "Too many failed sign-ins. Try again in %d minutes.",
                minutes,
            )
            raise ValidationError(message % minutes, code="throttled")
        return super().clean()


class SignInView(LoginView):
    form_class = _ThrottledForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        ways = {"has_sign_on": settings.TOOLSNODE_OIDC_ISSUER, "has_passwords": settings.TOOLSNODE_PASSWORDS}
        return super().get_context_data(**kwargs, **ways)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if why := why_no_password():
            return no_password_page(request, why)
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        throttle.record_success(self.request, response, form.cleaned_data["username"])
        return response

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.wait:
            response.status_code = 429
            response["Retry-After"] = math.ceil(form.wait.total_seconds())
        return response


class _PasswordForm(PasswordChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Django's help text is an HTML list, which is not allowed inside the hint's <p>.
        self.fields["new_password1"].help_text = " ".join(password_validators_help_texts())
        self.fields["new_password2"].help_text = ""

    def save(self, commit: bool = True) -> Any:
        user: Any = self.user
        set_password(user, self.cleaned_data["new_password1"], by=user)
        return user


class ChangePasswordView(SuccessMessageMixin, PasswordChangeView):  # type: ignore[type-arg,unused-ignore]
    form_class = _PasswordForm
    template_name = "registration/password.html"
    success_url = reverse_lazy("password")
    success_message = _("Your password is changed, and your other sessions are signed out.")

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if request.user.is_authenticated and (why := why_no_password(request.user)):
            return no_password_page(request, why)
        return super().dispatch(request, *args, **kwargs)

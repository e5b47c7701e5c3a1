"""The page on which an admin previews an erasure, and confirms it."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods

from engine.core.errors import Conflict
from engine.erasure import StorageUnavailable, require_eraser
from engine.web.views.guard import page
from review.erasure import erase

_MOST_LISTED = 20


class TargetForm(forms.Form):
    kind = forms.ChoiceField(choices=[("subject", _("Subject")), ("run", _("Run id"))])
    value = forms.CharField(strip=False)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.get("kind") == "run" and "value" in data:
            try:
                data["value"] = UUID(data["value"].strip())
            except ValueError:
                self.add_error("value", _("This is not the id of a run."))
        return data


@page
@require_http_methods(["GET", "HEAD", "POST"])
def erase_page(request: HttpRequest) -> HttpResponse:
    """A POST previews, unless it confirms an earlier `preview`. It keeps the subject out of any address."""
    require_eraser(request.user)
    if request.method != "POST":
        kind = "run" if "run" in request.GET else "subject"
        initial = {"kind": kind, "value": request.GET.get("run") or request.GET.get("q")}
        return render(request, "runs/erase.html", {"form": TargetForm(initial=initial)})
    form = TargetForm(request.POST)
    if not form.is_valid():
        return render(request, "runs/erase.html", {"form": form}, status=422)
    preview = request.POST.get("preview") if "confirm" in request.POST else None
    try:
        report = erase(form.cleaned_data["value"], user=request.user, dry_run=not preview, preview=preview)
    except (Conflict, StorageUnavailable) as error:
        status = 409 if isinstance(error, Conflict) else 503
        return render(request, "runs/erase.html", {"form": form, "error": str(error)}, status=status)
    context = {
        "form": form,
        "done": bool(preview),
        "preview": report.preview,
        "facts": report.as_json(),
        "other_spellings": report.other_spellings,
        "refusals": sorted(report.refusals.items())[:_MOST_LISTED],
    }
    return render(request, "runs/erase.html", context)

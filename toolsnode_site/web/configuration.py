"""The page that applies a zipped folder of YAML files after a preview, and exports one."""

from base64 import b64decode, b64encode
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from engine import access
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.flows.folders import InvalidFiles
from engine.web.views.guard import page
from toolsnode_site.configuration import archives
from toolsnode_site.configuration.applying import apply_folder
from toolsnode_site.configuration.exporting import export_folder


@page
@require_http_methods(["GET", "HEAD", "POST"])
def configuration(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.PUBLISH_FLOWS)
    if request.method != "POST":
        return render(request, "flows/configuration.html")
    preview = request.POST.get("preview")
    facts: dict[str, Any]
    with TemporaryDirectory() as folder:

        def lines(text: object) -> list[str]:
            return str(text).replace(f"{folder}/", "").replace(f"{folder}: ", "").splitlines()

        try:
            archives.unpack(data := _archive_of(request), Path(folder))
            difference = apply_folder(Path(folder), by=request.user, dry_run=not preview, preview=preview)
        except (Conflict, InvalidFiles, InvalidInput) as error:
            return render(request, "flows/configuration.html", {"faults": lines(error)}, status=422)
        facts = {"difference": difference, "warnings": [lines(each)[0] for each in difference.warnings]}
    if preview:
        messages.success(request, _("The folder is applied."))
        return redirect("engine:flows")
    return render(request, "flows/configuration.html", facts | {"archive": b64encode(data).decode()})


@page
@require_safe
def export(request: HttpRequest) -> HttpResponse:
    with TemporaryDirectory() as folder:
        export_folder(Path(folder), by=request.user)
        headers = {"Content-Disposition": 'attachment; filename="toolsnode.zip"'}
        return HttpResponse(archives.pack(Path(folder)), content_type="application/zip", headers=headers)


def _archive_of(request: HttpRequest) -> bytes:
    """The file that was chosen, or the one that its preview carries."""
    most, file = settings.TOOLSNODE_MAX_ARCHIVE_BYTES, request.FILES.get("file")
    try:
        data: bytes = file.read(most + 1) if file else b64decode(request.POST.get("archive", ""))
    except ValueError:
        data = b""
    if not data:
        raise InvalidInput(Fault((), _("Choose a ZIP file.")))
    if len(data) > most:
        raise archives.too_large()
    return data

"""The routes of the engine's pages."""

from django.urls import path

from engine.web import document_urls, start_urls
from engine.web.views import attachments, flows, listing, rerun, restores, run, start, uploads, usage

app_name = "engine"
urlpatterns = [
    path("flows/", flows.flows, name="flows"),
    path("flows/<str:name>/", flows.flow, name="flow"),
    path("flows/<str:name>/pause/", flows.pause, name="pause_flow"),
    path("flows/<str:name>/resume/", flows.resume, name="resume_flow"),
    path("runs/", listing.runs, name="runs"),
    path("runs/new/", start.start, name="start"),
    path("runs/retry/", listing.retry, name="retry"),
    path("runs/restored/", restores.restored, name="restored"),
    path("runs/<uuid:run_id>/", run.run, name="run"),
    path("runs/<uuid:run_id>/download/", run.download, name="download"),
    path("runs/<uuid:run_id>/cancel/", run.cancel, name="cancel"),
    path("runs/<uuid:run_id>/rerun/", rerun.rerun, name="rerun"),
    path("usage/", usage.usage, name="usage"),
    path("files/", uploads.uploads, name="uploads"),
    path("files/<uuid:upload_id>/", uploads.upload, name="upload"),
    path("files/<uuid:upload_id>/read/", uploads.reread, name="reread"),
    path("files/<uuid:upload_id>/start/", uploads.start, name="start_upload"),
    path("files/<uuid:upload_id>/cancel/", uploads.cancel, name="cancel_upload"),
    path("files/<uuid:upload_id>/results.<slug:format>", uploads.download_results, name="results"),
    path("attachments/", attachments.upload, name="upload_attachment"),
    path("attachments/<uuid:attachment_id>/", attachments.attachment, name="attachment"),
    *document_urls.urlpatterns,
    *start_urls.urlpatterns,
]

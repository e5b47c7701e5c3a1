from django.urls import path

from engine.views import listing, rerun, run, start

app_name = "engine"
urlpatterns = [
    path("runs/", listing.runs, name="runs"),
    path("runs/new/", start.start, name="start"),
    path("runs/retry/", listing.retry, name="retry"),
    path("runs/<uuid:run_id>/", run.run, name="run"),
    path("runs/<uuid:run_id>/download/", run.download, name="download"),
    path("runs/<uuid:run_id>/cancel/", run.cancel, name="cancel"),
    path("runs/<uuid:run_id>/rerun/", rerun.rerun, name="rerun"),
]

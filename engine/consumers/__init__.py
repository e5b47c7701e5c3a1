"""Sockets that keep pages up to date."""

from django.urls import path

from engine.consumers._feed import Pace
from engine.consumers.base import LiveConsumer
from engine.consumers.runs import RunConsumer, RunsConsumer
from engine.consumers.trials import TrialConsumer
from engine.consumers.uploads import UploadConsumer

__all__ = ["LiveConsumer", "Pace", "websocket_urlpatterns"]

websocket_urlpatterns = [
    path("ws/files/<uuid:upload_id>/", UploadConsumer.as_asgi()),
    path("ws/runs/", RunsConsumer.as_asgi()),
    path("ws/runs/<uuid:run_id>/", RunConsumer.as_asgi()),
    path("ws/tests/<uuid:run_id>/", TrialConsumer.as_asgi()),
]

"""Sockets that keep pages up to date."""

from django.urls import path

from engine.web.consumers._feed import RenderInterval
from engine.web.consumers.base import LiveConsumer
from engine.web.consumers.runs import RunConsumer, RunsConsumer
from engine.web.consumers.test_runs import TestRunConsumer
from engine.web.consumers.uploads import UploadConsumer

__all__ = ["LiveConsumer", "RenderInterval", "websocket_urlpatterns"]

websocket_urlpatterns = [
    path("ws/files/<uuid:upload_id>/", UploadConsumer.as_asgi()),
    path("ws/runs/", RunsConsumer.as_asgi()),
    path("ws/runs/<uuid:run_id>/", RunConsumer.as_asgi()),
    path("ws/tests/<uuid:run_id>/", TestRunConsumer.as_asgi()),
]

"""Sockets that keep pages up to date."""

from django.urls import path

from engine.consumers.base import LiveConsumer
from engine.consumers.runs import RunConsumer, RunsConsumer

__all__ = ["LiveConsumer", "websocket_urlpatterns"]

websocket_urlpatterns = [
    path("ws/runs/", RunsConsumer.as_asgi()),
    path("ws/runs/<uuid:run_id>/", RunConsumer.as_asgi()),
]

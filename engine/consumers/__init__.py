"""Sockets that keep pages up to date."""

from typing import Any

from engine.consumers.base import LiveConsumer

__all__ = ["LiveConsumer", "websocket_urlpatterns"]

websocket_urlpatterns: list[Any] = []

from dataclasses import fields

from django.apps import AppConfig
from django.conf import settings

from engine.core.limits import LIMITS


class EngineConfig(AppConfig):
    name = "engine"
    verbose_name = "Flows"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        for limit in fields(LIMITS):
            setattr(LIMITS, limit.name, getattr(settings, f"TOOLSNODE_{limit.name.upper()}"))

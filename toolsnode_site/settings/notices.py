"""Settings of notices, triggers and events."""

import re

from django.core.exceptions import ImproperlyConfigured

from toolsnode_site.settings import environment

TOOLSNODE_BASE_URL = environment.text("TOOLSNODE_BASE_URL").strip().rstrip("/")
if TOOLSNODE_BASE_URL and not re.fullmatch(r"https?://[\w.:\[\]-]+", TOOLSNODE_BASE_URL):
    raise ImproperlyConfigured("TOOLSNODE_BASE_URL must be like https://flows.example.com, with no path.")

TOOLSNODE_MAX_WEBHOOK_BYTES = environment.integer("TOOLSNODE_MAX_WEBHOOK_BYTES", default=1024 * 1024)
TOOLSNODE_MAX_EVENT_BYTES = environment.integer("TOOLSNODE_MAX_EVENT_BYTES", default=1024 * 1024)
TOOLSNODE_KEEP_EVENTS_DAYS = environment.decimal("TOOLSNODE_KEEP_EVENTS_DAYS", default=7.0)

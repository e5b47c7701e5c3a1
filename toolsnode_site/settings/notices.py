"""Settings of notices and triggers."""

import re

import environ
from django.core.exceptions import ImproperlyConfigured

_env = environ.Env()

TOOLSNODE_BASE_URL = _env.str("TOOLSNODE_BASE_URL", default="").strip().rstrip("/")
if TOOLSNODE_BASE_URL and not re.fullmatch(r"https?://[\w.:\[\]-]+", TOOLSNODE_BASE_URL):
    raise ImproperlyConfigured("TOOLSNODE_BASE_URL must be like https://flows.example.com, with no path.")

TOOLSNODE_MAX_WEBHOOK_BYTES = _env.int("TOOLSNODE_MAX_WEBHOOK_BYTES", default=1024 * 1024)

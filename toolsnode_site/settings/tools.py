"""What the operator lets the built-in tools reach. Credentials are never settings: see engine.credentials."""

from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

_env = environ.Env()


def _object(name: str) -> dict[str, Any]:
    try:
        value = _env.json(name, default={})
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise ImproperlyConfigured(f"{name} must be a JSON object, keyed by name.")
    return value


TOOLSNODE_HTTP_ALLOW = [entry.strip() for entry in _env.list("TOOLSNODE_HTTP_ALLOW", default=[])]
TOOLSNODE_HTTP_MAX_BYTES = _env.int("TOOLSNODE_HTTP_MAX_BYTES", default=2 * 1024 * 1024)

TOOLSNODE_LLM_URL = _env.str("TOOLSNODE_LLM_URL", default="")
TOOLSNODE_LLM_MODEL = _env.str("TOOLSNODE_LLM_MODEL", default="")
TOOLSNODE_LLM_CREDENTIAL = _env.str("TOOLSNODE_LLM_CREDENTIAL", default="")

TOOLSNODE_MCP_SERVERS = _object("TOOLSNODE_MCP_SERVERS")

TOOLSNODE_SQL_MAX_ROWS = _env.int("TOOLSNODE_SQL_MAX_ROWS", default=10_000)

TOOLSNODE_COMMANDS = _object("TOOLSNODE_COMMANDS")
TOOLSNODE_COMMAND_MAX_BYTES = _env.int("TOOLSNODE_COMMAND_MAX_BYTES", default=1024 * 1024)

TOOLSNODE_EMAIL_FROM = _env.str("TOOLSNODE_EMAIL_FROM", default="")
TOOLSNODE_EMAIL_DOMAINS = [
    entry.strip().lower() for entry in _env.list("TOOLSNODE_EMAIL_DOMAINS", default=[])
]

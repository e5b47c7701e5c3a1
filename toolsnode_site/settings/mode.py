"""Where state lives: in TOOLSNODE_HOME (embedded), or in PostgreSQL and Redis (cluster)."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from toolsnode_site.settings import environment
from toolsnode_site.settings.home import make_home, stored_secret_key


def _url(variable: str, *schemes: str) -> str:
    url = environment.text(variable).strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in schemes and parts.port != 0
    except ValueError:
        is_valid = False
    if url and not is_valid:
        # The value is left out: it may hold a password.
        raise ImproperlyConfigured(f"{variable} must be a URL such as {schemes[0]}://HOST:PORT/DATABASE.")
    return url


TOOLSNODE_HOME = Path(environment.text("TOOLSNODE_HOME") or ".toolsnode").expanduser().resolve()
_database_url = _url("DATABASE_URL", "postgresql", "postgres")
REDIS_URL = _url("REDIS_URL", "redis", "rediss", "unix")
TOOLSNODE_CLUSTER = bool(_database_url)
TOOLSNODE_DATABASE_POOL = environment.integer("TOOLSNODE_DATABASE_POOL", default=20)
# Read directly, because django-environ takes a value that begins with $ for the name of another variable.
SECRET_KEY = os.environ.get("TOOLSNODE_SECRET_KEY", "")

DATABASES: dict[str, dict[str, Any]]
CHANNEL_LAYERS: dict[str, dict[str, Any]]
RQ_QUEUES: dict[str, dict[str, Any]] = {}

if bool(_database_url) != bool(REDIS_URL):
    _given, _absent = ("DATABASE_URL", "REDIS_URL") if _database_url else ("REDIS_URL", "DATABASE_URL")
    raise ImproperlyConfigured(
        f"{_given} is set but {_absent} is not. Set both for cluster mode, or neither for embedded mode."
    )

if TOOLSNODE_CLUSTER:
    if not SECRET_KEY:
        raise ImproperlyConfigured(
            "Cluster mode needs TOOLSNODE_SECRET_KEY: one long random string, the same for every process."
        )
    _database = environ.Env.db_url_config(_database_url, engine="toolsnode_site.postgres")
    _database["OPTIONS"] = {
        "connect_timeout": 5,
        "prepare_threshold": 5,  # Lets the engine prepare statements. Django's own queries never are.
        **_database.get("OPTIONS", {}),
        # Reconnecting backs off without bound. Giving up early lets the next caller try at once.
        "pool": {"min_size": 1, "max_size": TOOLSNODE_DATABASE_POOL, "timeout": 10, "reconnect_timeout": 2},
    }
    DATABASES = {"default": _database}
    # django-rq passes nothing but the URL to redis-py, which takes the first value of each option.
    _redis_url = f"{REDIS_URL}{'&' if '?' in REDIS_URL else '?'}socket_connect_timeout=1"
    RQ_QUEUES = {"default": {"URL": _redis_url}}
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [_redis_url], "prefix": "toolsnode"},
        }
    }
else:
    make_home(TOOLSNODE_HOME)
    SECRET_KEY = SECRET_KEY or stored_secret_key(TOOLSNODE_HOME)
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": TOOLSNODE_HOME / "toolsnode.sqlite3",
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    }
    CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}

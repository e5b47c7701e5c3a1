"""Settings of the middleware, of logging, and of the reader of files."""

from django.core.exceptions import ImproperlyConfigured

from toolsnode_site.settings import environment


def _concurrency_limits(name: str) -> dict[str, int]:
    caps = {}
    for entry in environment.text_list(name):
        tool, _, cap = (part.strip() for part in entry.partition("="))
        if not (tool and cap.isdecimal() and int(cap) > 0):
            raise ImproperlyConfigured(f"{name} has '{entry}'. Write it like llm=4,http=20.")
        caps[tool] = int(cap)
    return caps


TOOLSNODE_TOOL_CONCURRENCY = _concurrency_limits("TOOLSNODE_TOOL_CONCURRENCY")

TOOLSNODE_MAX_FILE_ROWS = environment.integer("TOOLSNODE_MAX_FILE_ROWS", default=100_000)
TOOLSNODE_MAX_FILE_BYTES = environment.integer("TOOLSNODE_MAX_FILE_BYTES", default=100_000_000)

TOOLSNODE_MAX_TRAINING_DOCUMENTS = environment.integer("TOOLSNODE_MAX_TRAINING_DOCUMENTS", default=1000)
TOOLSNODE_EMBEDDINGS_FOLDER = environment.text("TOOLSNODE_EMBEDDINGS_FOLDER")

TOOLSNODE_LOG_LEVEL = environment.choice("TOOLSNODE_LOG_LEVEL", "info", "debug", "warning", "error").upper()
TOOLSNODE_LOG_FORMAT = environment.choice("TOOLSNODE_LOG_FORMAT", "text", "json")

_OWN_LOGGERS = ("toolsnode", "toolsnode_site", "engine", "review")
_library_level = "ERROR" if TOOLSNODE_LOG_LEVEL == "ERROR" else "WARNING"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "engine.runtime.log_formats.TextFormatter"},
        "json": {"()": "engine.runtime.log_formats.JsonFormatter"},
    },
    "filters": {"redis_outage": {"()": "engine.runtime.outage_log.RedisOutageFilter"}},
    "handlers": {
        "stderr": {"()": "engine.runtime.log_formats.StderrHandler", "formatter": TOOLSNODE_LOG_FORMAT},
    },
    # Libraries stay quiet even at debug level, where they would print queries and request headers.
    "root": {"handlers": ["stderr"], "level": _library_level},
    "loggers": {
        # Django's own handlers print nothing while DEBUG is off.
        "django": {"handlers": [], "level": _library_level},
        "channels_redis.pubsub": {"filters": ["redis_outage"]},
        **{name: {"level": TOOLSNODE_LOG_LEVEL} for name in _OWN_LOGGERS},
    },
}

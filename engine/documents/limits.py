"""The limits on reading documents. They also hold for a graph that runs without Django's settings."""

from django.conf import settings

_WITHOUT_SETTINGS = {
    "TOOLSNODE_MAX_DOCUMENT_PAGES": 500,
    "TOOLSNODE_MAX_IMAGE_PIXELS": 64_000_000,
    "TOOLSNODE_MAX_DOCUMENT_TEXT_BYTES": 16 * 1024 * 1024,
    "TOOLSNODE_DOCUMENT_VIEW_SECONDS": 15,
    "TOOLSNODE_DOCUMENT_PROCESSES": 2,
    "TOOLSNODE_DOCUMENT_PAGE_SECONDS": 120,
    "TOOLSNODE_DOCUMENT_MEMORY_BYTES": 1536 * 1024 * 1024,
}


def limit(setting: str) -> int:
    default = _WITHOUT_SETTINGS[setting]
    return getattr(settings, setting, default) if settings.configured else default


def describe(setting: str) -> str:
    """The limit and its setting, for a refusal to end with."""
    return f"the limit of {limit(setting):,} ({setting})"

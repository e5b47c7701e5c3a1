"""A reference to an attachment as HTML: a picture, a player, or a link that downloads it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString

from engine.core.definition.file_references import File

_BROWSER_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/avif")
_LARGEST_ORIGINAL = 2_000_000

_other_url: ContextVar[Callable[[str], str] | None] = ContextVar("other_url", default=None)


@contextmanager
def files_served_by(url_of: Callable[[str], str]) -> Iterator[None]:
    """Meanwhile files link to `url_of(id)`, and have no drawn picture, for a visitor without a session."""
    before = _other_url.set(url_of)
    try:
        yield
    finally:
        _other_url.reset(before)


def draw_file(reference: dict[str, Any]) -> SafeString:
    file = File.of(reference)
    url_of, drawn = _other_url.get(), _drawn_picture(file)
    url = url_of(file.id) if url_of else reverse("engine:attachment", args=[file.id])
    context = {"file": file, "url": url, "picture_url": None if url_of and drawn else drawn or url}
    return SafeString(render_to_string("ui/file.html", context))


def _drawn_picture(file: File) -> str | None:
    """None for a small image that browsers know, which is shown as it is so that an animation plays."""
    if file.kind == "pdf":
        return reverse("engine:attachment_thumbnail", args=[file.id])
    if file.kind == "image" and (file.type not in _BROWSER_IMAGES or (file.size or 0) > _LARGEST_ORIGINAL):
        return reverse("engine:attachment_page", args=[file.id, 1])
    return None

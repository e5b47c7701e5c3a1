"""The socket of a file's page."""

from collections.abc import Hashable
from functools import cached_property

from django.template.loader import render_to_string

from engine import access
from engine.runtime import live
from engine.uploads.progress import Progress
from engine.uploads.receiving import readable_upload, topic
from engine.web.consumers._feed import RenderInterval
from engine.web.consumers.base import LiveConsumer
from engine.web.views.uploads import upload_context


class UploadConsumer(LiveConsumer):
    interval = RenderInterval(min_seconds=0.5, max_seconds=2)

    @cached_property
    def progress(self) -> Progress:
        return Progress()

    def audience(self) -> Hashable:
        readable_upload(self.user, self.kwargs["upload_id"])
        return bool(self.user.has_perm(access.OPERATE_RUNS))

    def topics(self) -> list[str]:
        return [live.RUNS, topic(self.kwargs["upload_id"])]

    def render(self) -> dict[str, str]:
        context = upload_context(self.user, self.kwargs["upload_id"], self.progress)
        return {"upload-live": render_to_string("files/_live.html", context)}

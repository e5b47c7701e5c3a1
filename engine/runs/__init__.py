"""Reading runs for pages and the API, limited to what each user may see, and starting test runs."""

from engine.runs.conversation import Entry, conversation_of
from engine.runs.page_sizes import StoredBytes, first_that_fit
from engine.runs.replay import NodeReplayer, replayed_use
from engine.runs.replay_attachments import ReplayAttachments
from engine.runs.run_view import RunView
from engine.runs.shown_attachments import shown_in_runs
from engine.runs.step_view import StepView
from engine.runs.upstream import upstream_sizes, upstreams
from engine.runs.visibility import input_audiences

__all__ = [
    "Entry",
    "NodeReplayer",
    "ReplayAttachments",
    "RunView",
    "StepView",
    "StoredBytes",
    "conversation_of",
    "first_that_fit",
    "input_audiences",
    "replayed_use",
    "shown_in_runs",
    "upstream_sizes",
    "upstreams",
]

"""Reading runs for pages and the API, limited to what each user may see, and starting test runs."""

from engine.runs.queries import read_run, upstreams
from engine.runs.replay import NodeReplayer
from engine.runs.visibility import input_audiences

__all__ = ["NodeReplayer", "input_audiences", "read_run", "upstreams"]

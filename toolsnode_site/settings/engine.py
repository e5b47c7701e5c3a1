"""Settings of the runner, and the limits on sizes."""

from engine.core.limits import Limits
from toolsnode_site.settings import environment

_limits = Limits()

TOOLSNODE_TOOLS = environment.text_list("TOOLSNODE_TOOLS")
TOOLSNODE_MIDDLEWARE = environment.text_list("TOOLSNODE_MIDDLEWARE")

TOOLSNODE_LEASE_SECONDS = environment.decimal("TOOLSNODE_LEASE_SECONDS", default=30.0)
TOOLSNODE_GRACE_SECONDS = environment.decimal("TOOLSNODE_GRACE_SECONDS", default=8.0)
TOOLSNODE_WORKER_RUNS = environment.integer("TOOLSNODE_WORKER_RUNS", default=1000)
TOOLSNODE_WORKER_BYTES = environment.integer("TOOLSNODE_WORKER_BYTES", default=32 * 1024 * 1024)
TOOLSNODE_WORKER_THREADS = environment.integer("TOOLSNODE_WORKER_THREADS", default=128)

TOOLSNODE_MAX_VALUE_BYTES = environment.integer("TOOLSNODE_MAX_VALUE_BYTES", default=_limits.max_value_bytes)
TOOLSNODE_MAX_PARSED_VALUES = environment.integer(  # By default, any value within the limit above passes.
    "TOOLSNODE_MAX_PARSED_VALUES", default=max(_limits.max_parsed_values, TOOLSNODE_MAX_VALUE_BYTES * 7 // 10)
)
TOOLSNODE_MAX_NESTING = environment.integer("TOOLSNODE_MAX_NESTING", default=_limits.max_nesting)
TOOLSNODE_MAX_NODES = environment.integer("TOOLSNODE_MAX_NODES", default=_limits.max_nodes)
TOOLSNODE_MAX_ITEMS = environment.integer("TOOLSNODE_MAX_ITEMS", default=_limits.max_items)
TOOLSNODE_MAX_ROUNDS = environment.integer("TOOLSNODE_MAX_ROUNDS", default=_limits.max_rounds)
TOOLSNODE_MAX_TURNS = environment.integer("TOOLSNODE_MAX_TURNS", default=_limits.max_turns)
TOOLSNODE_MAX_FLOW_DEPTH = environment.integer("TOOLSNODE_MAX_FLOW_DEPTH", default=_limits.max_flow_depth)
TOOLSNODE_MAX_FORM_BYTES = environment.integer("TOOLSNODE_MAX_FORM_BYTES", default=_limits.max_form_bytes)
TOOLSNODE_MAX_FORM_PATTERN_LENGTH = environment.integer(
    "TOOLSNODE_MAX_FORM_PATTERN_LENGTH", default=_limits.max_form_pattern_length
)
TOOLSNODE_MAX_ATTACHMENT_BYTES = environment.integer(
    "TOOLSNODE_MAX_ATTACHMENT_BYTES", default=_limits.max_attachment_bytes
)

RQ = {"WORKER_CLASS": "engine.runner.worker.BatchWorker"}

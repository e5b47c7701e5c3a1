"""Settings of the runner, and the limits on sizes."""

import environ

from engine.core.limits import Limits

_env = environ.Env()
_limits = Limits()

TOOLSNODE_TOOLS = [name.strip() for name in _env.list("TOOLSNODE_TOOLS", default=[])]
TOOLSNODE_MIDDLEWARE = [name.strip() for name in _env.list("TOOLSNODE_MIDDLEWARE", default=[])]

TOOLSNODE_LEASE_SECONDS = _env.float("TOOLSNODE_LEASE_SECONDS", default=30.0)
TOOLSNODE_GRACE_SECONDS = _env.float("TOOLSNODE_GRACE_SECONDS", default=8.0)
TOOLSNODE_WORKER_RUNS = _env.int("TOOLSNODE_WORKER_RUNS", default=1000)
TOOLSNODE_WORKER_THREADS = _env.int("TOOLSNODE_WORKER_THREADS", default=128)

TOOLSNODE_MAX_VALUE_BYTES = _env.int("TOOLSNODE_MAX_VALUE_BYTES", default=_limits.max_value_bytes)
TOOLSNODE_MAX_NESTING = _env.int("TOOLSNODE_MAX_NESTING", default=_limits.max_nesting)
TOOLSNODE_MAX_NODES = _env.int("TOOLSNODE_MAX_NODES", default=_limits.max_nodes)
TOOLSNODE_MAX_ITEMS = _env.int("TOOLSNODE_MAX_ITEMS", default=_limits.max_items)
TOOLSNODE_MAX_FLOW_DEPTH = _env.int("TOOLSNODE_MAX_FLOW_DEPTH", default=_limits.max_flow_depth)

RQ = {"WORKER_CLASS": "engine.runner.worker.BatchWorker"}

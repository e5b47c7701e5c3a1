"""Stacks the middleware layers around a node's tool."""

from collections.abc import Iterator

from django.conf import settings

from engine.core.definition.onion import Handler, Layer, compose
from engine.core.definition.plan import ToolUse
from engine.middleware.cache import Cache
from engine.middleware.call import ToolCaller
from engine.middleware.concurrency import ConcurrencyCap
from engine.middleware.host_cap import HostCap, calls_a_host
from engine.middleware.logging import log_attempt
from engine.middleware.metrics import Metrics
from engine.middleware.permission import RequirePermission
from engine.middleware.quota import Quota
from engine.middleware.rate_limit import RateLimit
from engine.middleware.site import site_layers
from engine.middleware.timeout import Timeout
from engine.middleware.tracing import Tracing, tracing_is_on
from engine.middleware.validation import Validation


def build_handler(use: ToolUse) -> Handler:
    """Wraps the node's tool in each layer that applies to it. The first that `_layers` yields is outermost.

    It makes no query. A bad setting or tool attribute raises `ToolsNodeError`.
    """
    return compose(list(_layers(use)), ToolCaller(use.tool))


def may_wait(use: ToolUse) -> bool:
    """Whether one of the node's layers can delay a call. Any custom layer is assumed to.

    The cap by host is left out: the runner can see whether that has room.
    """
    tool = use.tool
    return bool(
        tool.permission
        or tool.quota
        or any(settings.TOOLSNODE_MIDDLEWARE)
        or use.layers
        or use.cache_ttl
        or _cap(use) is not None
        or use.rate_limit
    )


def _cap(use: ToolUse) -> int | None:
    cap: int | None = settings.TOOLSNODE_TOOL_CONCURRENCY.get(use.tool.name, use.tool.max_concurrency)
    return cap


def _layers(use: ToolUse) -> Iterator[Layer]:
    tool = use.tool
    yield log_attempt
    if use.measured:
        yield Metrics(use)
    if tracing_is_on():
        yield Tracing(use.node)
    if tool.permission:
        yield RequirePermission(tool.name, tool.permission)
    if tool.quota:
        yield Quota(tool.name, tool.quota)
    yield Validation(use)
    yield from site_layers()
    yield from use.layers
    if use.cache_ttl:
        yield Cache(use, use.cache_ttl)
    # The caps are outside the rate limit. Otherwise steps that had passed the rate limit could
    # queue for slots, and then start together and exceed the rate.
    if (cap := _cap(use)) is not None:
        yield ConcurrencyCap(tool.name, cap)
    if calls_a_host(tool):
        yield HostCap(use)
    if use.rate_limit:
        yield RateLimit(use, use.rate_limit)
    if use.timeout is not None:
        yield Timeout(use.timeout)

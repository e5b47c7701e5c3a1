"""One OpenTelemetry span for each attempt at a step. It holds no input, output or error message."""

from opentelemetry import trace

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.tool import ToolsNode
from engine.core.values import JsonObject
from engine.middleware.logging import kind_of, outcome_of


def tracing_is_on() -> bool:
    """Whether an SDK has been set up in this process."""
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


class Tracing:
    def __init__(self, node: str) -> None:
        self._name = f"step {node}"
        self._tracer = trace.get_tracer("toolsnode")

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        attributes: dict[str, str | int] = {
            "toolsnode.flow": context.flow,
            "toolsnode.run": context.request_id,
            "toolsnode.step": context.node,
            "toolsnode.tool": node.name,
            "toolsnode.attempt": context.attempt,
        }
        with self._tracer.start_as_current_span(
            self._name, attributes=attributes, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                output = await next_fn(node, input_data, context)
            except BaseException as error:
                span.set_attribute("toolsnode.outcome", outcome := outcome_of(error))
                if outcome == "failed":
                    span.set_attribute("error.type", kind_of(error))
                    span.set_status(trace.StatusCode.ERROR)
                raise
            span.set_attribute("toolsnode.outcome", "cached" if context.cached else "succeeded")
            return output

"""The base class of tools."""

from collections.abc import Sequence
from typing import Any

from engine.core.definition.context import ExecutionContext
from engine.core.states import Effect
from engine.core.values import JsonObject


class ToolsNode:
    """A tool. One instance serves many steps at once, so keep a call's data out of `self`."""

    name: str = ""
    description: str = ""
    version: str = "1"
    """Change it when the same input would now give another output: cached results are dropped."""
    input_schema: JsonObject | None = None
    output_schema: JsonObject | None = None
    config_schema: JsonObject | None = None
    """Checked against a node's `config` when its flow is published."""
    effect: str | None = None
    """`none`, `repeatable` or `once`. Left out: `once`, or `repeatable` on a node with `retry` attempts."""
    permission: str | None = None
    """A Django permission, as `app_label.codename`, that the user who started the run must have."""
    quota: str | None = None
    """How often one user's runs may call the tool, such as `100/day`."""
    max_concurrency: int | None = None
    """How many calls may be under way at once, over all workers."""
    required_credentials: Sequence[str] = ()
    """The names of the credentials that it reads. A worker that lacks one leaves its steps to another."""
    restricted_inputs: Sequence[str] = ()
    """Input fields that say where a call goes. A step refuses them unless the flow's author opened them."""
    dependencies: Sequence[str] = ()
    takes_events: bool = False
    """Whether its steps wait for events. Only the built-in `event` tool sets it."""
    extracts_fields: bool = False
    """Only the built-in `extract` sets it. A site may have a tool of its own by that name."""

    def execute(self, input_data: JsonObject, context: ExecutionContext) -> Any:
        """Returns the output, a JSON object. Define it with `async def`, or it runs in a thread."""
        raise NotImplementedError(f"The tool '{self.name}' does not define execute().")

    def get_dependencies(self) -> Sequence[str]:
        """The nodes that this one follows in an `Orchestrator`. Flows give their own edges."""
        return list(self.dependencies)

    def check_config(self, config: JsonObject) -> Sequence[str]:
        """What is wrong with a config beyond its schema, a sentence each. Asked at publishing."""
        return ()

    def check_available(self, config: JsonObject) -> None:
        """Raises `ToolError` if this process lacks what a call needs, so that another worker makes it.

        The runner waits for it, so it must be quick.
        """

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        """The host that this call keeps a connection to, if any. A worker caps its open calls to each."""
        return None

    def effect_for(self, config: JsonObject) -> str | None:
        """The effect under one node's config."""
        return self.effect

    def idempotent_for(self, config: JsonObject) -> bool:
        """Whether the call is `repeatable` only because the other side honours its idempotency key.

        If such a call times out or its worker is lost, and no later attempt succeeds, a person is asked.
        """
        return False

    def restricted_inputs_for(self, config: JsonObject) -> Sequence[str]:
        """The restricted input fields under one node's config."""
        return self.restricted_inputs

    def config_for_unread_confidence(self, config: JsonObject) -> JsonObject:
        """The config to call it with where the flow never reads its confidence, if that can save work."""
        return config

    def output_schema_for(self, config: JsonObject) -> JsonObject | None:
        """The output schema under one node's config. It must depend on nothing else."""
        return self.output_schema

    def version_for(self, config: JsonObject) -> str:
        """The version under one node's config, as of now. It is called in a thread, and may block."""
        return self.version

    def choices_for(self, config: JsonObject) -> dict[str, list[Any]]:
        """Values to offer a reviewer, by output field, where the schema cannot list them. It may block."""
        return {}


def effect_of(tool: ToolsNode, config: JsonObject, *, attempts: int = 1) -> Effect:
    """The effect that a node's calls are taken to have.

    A tool that declares none may be a payment. A node with several attempts says that it may be repeated.
    """
    return Effect(tool.effect_for(config) or (Effect.REPEATABLE if attempts > 1 else Effect.ONCE))

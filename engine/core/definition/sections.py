"""The shape of a flow definition, key by key."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from engine.core.values import JsonObject

NAME_PATTERN = r"^\w[\w.-]*$"
LONGEST_NAME = 100
LONGEST_WAIT = 10 * 365 * 86_400

Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=LONGEST_NAME)]
Seconds = Annotated[float, Field(gt=0, le=LONGEST_WAIT)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Retry(Section):
    attempts: Annotated[int, Field(ge=1, le=1000)] = 1
    backoff: Annotated[float, Field(ge=0, le=LONGEST_WAIT)] = 1


class Escalate(Section):
    escalate: Name


class Review(Section):
    below: Annotated[float, Field(ge=0)] | None = None
    when: str | bool | None = None
    on_error: bool = True
    before: str | bool = False
    editable: list[str] = []
    audit: Share = 0
    agree_on: list[str] = []
    reuse: bool = False
    queue: Name = "default"
    prompt: str | None = None
    lead: list[str] = []
    priority: Annotated[int, Field(ge=-1_000_000, le=1_000_000)] = 0
    deadline: Seconds | None = None
    on_deadline: Literal["accept", "reject"] | Escalate | None = None
    quorum: Annotated[int, Field(ge=1, le=100)] = 1
    exclude_starter: bool = False


class Fallback(Section):
    tool: str | None = None
    config: JsonObject = {}
    output: JsonObject | str | None = None


class Cache(Section):
    ttl: Seconds


class Loop(Section):
    """`until` and `max` are required. `loop_faults` says so, in better words than a missing key gets."""

    until: str | bool = True
    next: JsonObject | str | None = None
    max: Annotated[int, Field(ge=1)] = 1
    on_max: Literal["fail", "accept", "review"] = "fail"


class Defaults(Section):
    timeout: Seconds | None = 300
    retry: Retry | None = None
    review: Review | None = None


class ToolPolicy(Defaults):
    """The keys that say how a tool is called: those of a node, or of one tool that a model may call."""

    tool: str | None = None
    description: str = ""
    config: JsonObject = {}
    allow_inputs: list[str] = []
    output_schema: JsonObject | None = None
    fallback: Fallback | None = None
    cache: Cache | None = None
    rate_limit: str | None = None
    middleware: list[Any] = []


class AllowedTool(ToolPolicy):
    """An entry of `config.tools`, under `agent` or `tool_calls`."""

    flow: str | None = None
    parameters: JsonObject | None = None


class Node(ToolPolicy):
    flow: str | None = None
    input: JsonObject | str | None = None
    needs: list[str] = []
    may_skip: list[str] = []
    optional: list[str] = []
    when: str | bool | None = None
    map: list[Any] | str | None = None
    concurrency: Annotated[int, Field(ge=1)] = 100
    loop: Loop | None = None


class Flow(Section):
    name: Name
    description: str = ""
    input_schema: JsonObject | None = None
    defaults: Defaults | None = None
    middleware: list[Any] = []
    subject: str | None = None
    nodes: Annotated[JsonObject, Field(min_length=1)]
    output: JsonObject | str | None = None

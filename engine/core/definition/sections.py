"""The shape of a flow definition, key by key."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from engine.core.values import JsonObject

NAME_PATTERN = r"^\w[\w.-]*$"
ADDRESS_PATTERN = r"^[\w.!#$%&'*+/=?^`|~-]+@[\w-]+(\.[\w-]+)*$"
LONGEST_NAME = 100
LONGEST_ADDRESS = 254
LONGEST_WAIT = 10 * 365 * 86_400

Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=LONGEST_NAME)]
Seconds = Annotated[float, Field(gt=0, le=LONGEST_WAIT)]
Share = Annotated[float, Field(ge=0, le=1)]
Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
Quorum = Annotated[int, Field(ge=1, le=100)]
UserName = Annotated[str, Field(pattern=r"^[\w.@+-]+$", max_length=150)]
Address = Annotated[str, Field(pattern=ADDRESS_PATTERN, max_length=LONGEST_ADDRESS)]

ROUTING_KEYS = ("queue", "priority", "deadline", "quorum", "assignee", "guest")
"""The keys of `review` that are a fixed value or an expression."""


def is_expression(value: Any) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


_T = TypeVar("_T")
OrExpression = Annotated[
    Annotated[_T, Tag("(fixed)")] | Annotated[str, Tag("(expression)")],
    Discriminator(lambda value: "(expression)" if is_expression(value) else "(fixed)"),
]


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
    queue: OrExpression[Name] = "default"
    prompt: str | None = None
    lead: list[str] = []
    priority: OrExpression[Priority] = 0
    deadline: OrExpression[Seconds] | None = None
    on_deadline: Literal["accept", "reject"] | Escalate | None = None
    quorum: OrExpression[Quorum] = 1
    exclude_starter: bool = False
    exclude_deciders_of: list[str] = []
    assignee: OrExpression[UserName] | None = None
    guest: OrExpression[Address] | None = None
    on_reject: Literal["fail", "skip"] = "fail"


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

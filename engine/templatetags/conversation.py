"""`{% load conversation %}`: what an agent was asked, and what it has said and done."""

from itertools import islice
from typing import Any

from django import template

from engine.core.definition.file_references import with_file_names
from engine.core.values import JsonObject
from engine.runs import RunView
from engine.runs.conversation import Entry, conversation_of
from engine.runs.step_view import StepView
from engine.web.rendering import values

register = template.Library()

_MOST_ARGUMENTS = 6
_LONGEST_ARGUMENT = 60


@register.filter
def conversation(agent: StepView) -> list[Entry]:
    return conversation_of(agent)


@register.filter
def only_agent(view: RunView) -> StepView | None:
    """The run's agent, if it has just one and that has begun."""
    agents = [step for step in view.steps.values() if step.node.agent and step.child_count]
    return agents[0] if len(agents) == 1 and not agents[0].children([0])[0].withheld else None


@register.filter
def without_conversation(output: JsonObject, step: StepView) -> JsonObject:
    """A step's output, less the messages that its page shows as a conversation."""
    if not step.node.agent:
        return output
    repeated = ("messages",) if step.node.agent.has_schema else ("messages", "message")
    return {name: value for name, value in output.items() if name not in repeated}


@register.filter
def argument_line(arguments: Any) -> str:
    """A call's arguments in one line, such as `order: 1042, amount: 40`."""
    if not isinstance(arguments, dict):
        return values.visible(str(arguments), _LONGEST_ARGUMENT)
    named = (
        f"{values.visible(name, _LONGEST_ARGUMENT)}: "
        + values.visible(value if isinstance(value, str) else values.raw_json(value), _LONGEST_ARGUMENT)
        for name, value in with_file_names(dict(islice(arguments.items(), _MOST_ARGUMENTS))).items()
    )
    return " ".join(", ".join(named).split()) + (", …" if len(arguments) > _MOST_ARGUMENTS else "")

"""Random agents, with a model whose every reply follows from the conversation that it is sent."""

import random
from dataclasses import dataclass

from engine.core.values import digest, dump
from tests.engine.core.graphs import EFFECTS

NAMES = ("find", "pay", "errand")


@dataclass(eq=False)
class AgentGraph:
    flows: list

    def definitions(self):
        return self.flows


def random_agent(rng):
    """An agent between two steps. It may be mapped or looped, and one of its tools is a flow."""

    def dice(**keys):
        config = {"effect": rng.choice(EFFECTS), "seed": rng.randrange(10**6)}
        return {"tool": "dice", "config": config, "retry": retry(), **keys}

    def retry():
        return {"attempts": rng.randint(1, 3), "backoff": 0.001}

    def review(*more):
        return rng.choice(
            [{}, {"review": {}}, {"review": {"before": True}}, *({"review": each} for each in more)]
        )

    by_value = ({"before": "{{ item.arguments.v == 2 }}"}, {"below": 0.5})
    inner = {"x": dice(input={"v": "{{ input.v }}"}, **review()), "y": dice(input={"v": "{{ x.v }}"})}
    tools = {
        "find": dice(**review(*by_value)),
        "pay": dice(**review(*by_value)),
        "errand": {"flow": "errand"},
    }
    agent = {
        "tool": "agent",
        "config": {"tools": tools, "max_turns": rng.randint(2, 6), "model": str(rng.random())},
        "input": {"prompt": "Do {{ first.v }}.", "bind": {"pay": {"who": "c-{{ first.v }}"}}},
        "retry": retry(),
        **review({"when": True}, {"when": True}),
        **rng.choice([{}, {}, {"map": [0, 1]}, {"loop": {"until": "{{ index == 1 }}", "max": 2}}]),
    }
    nodes = {
        "first": dice(input={"v": "{{ input.v }}"}, review={}),
        "agent": agent,
        "last": dice(input={"v": 0}, needs=["agent"]),
    }
    return AgentGraph(
        [{"name": "errand", "nodes": inner, "output": {"v": "{{ y.v }}"}}, {"name": "flow", "nodes": nodes}]
    )


def reply_of_model(seed, messages, attempt):
    """The message, or None if the request fails. Its text is a digest of the messages that it answers."""
    rng, turn = random.Random(f"{seed} {digest(messages)}"), len(messages)
    if attempt <= rng.choice([0] * 10 + [1, 2]):
        return None
    calls = []
    for index in range(rng.choice([0, 1, 1, 1, 2, 3])):
        given = {"v": rng.randrange(3), **rng.choice([{}, {}, {"who": "another"}])}
        function = {
            "name": rng.choice([*NAMES * 5, "unlisted"]),
            "arguments": "{" if rng.random() < 0.05 else dump(given),
        }
        calls.append({"id": f"call-{turn}-{index}", "function": function})
    return {"role": "assistant", "content": digest(messages)} | ({"tool_calls": calls} if calls else {})

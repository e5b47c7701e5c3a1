"""Random payment flows. Every step passes one amount, `v`, on unchanged, so a payment shows what fed it."""

from dataclasses import dataclass, field
from typing import NamedTuple

SMALL = 5
"""The only amount that a conditional approval lets pass."""


class Gate(NamedTuple):
    step: str
    review: dict


@dataclass
class PaymentFlow:
    definitions: list = field(default_factory=list)
    """Sub-flows first."""
    gates: dict = field(default_factory=dict)
    """For each step that calls a tool, the approvals that its amount passes through, its own included."""

    def excluded_steps(self, step):
        """The steps whose deciders may not decide this one."""
        outer, _, last = step.rpartition(".")
        definition = self.definitions[-1]
        if outer:
            name = definition["nodes"][outer[0]]["flow"]
            definition = next(each for each in self.definitions if each["name"] == name)
        node = definition["nodes"][last[0]]
        review = (node["config"]["tools"]["pay"] if "config" in node else node)["review"] or {}
        return [f"{outer}.{name}".lstrip(".") for name in review.get("exclude_deciders_of", [])]


def random_flow(rng, name):
    flow = PaymentFlow()
    for step, gates in _flow(rng, name, flow.definitions, 0)[0].items():
        flow.gates[step] = gates
    return flow


def _flow(rng, name, definitions, depth):
    """Returns the gates of each step in it, and those that its output has passed."""
    nodes, gates, amounts = {}, {}, {"input.v": []}
    for letter in "abcd"[: rng.randint(1, 2) if depth else rng.randint(2, 4)]:
        source = rng.choice([*amounts, list(amounts)[-1]])
        above, review = amounts[source], _review(rng, source)
        kind = rng.choice(["tool", "tool", "tool", "calls", *([] if depth else ["flow", "flow"])])
        given = {"v": f"{{{{ {source} }}}}"}
        heeding = _heeding(source[0], nodes, definitions)
        if kind == "calls":
            nodes[letter] = _calls(given, review) | heeding
            gates |= {step: above + _own(step, review) for step in (f"{letter}[0]", f"{letter}[1]")}
            continue
        node = nodes[letter] = {"input": given, "review": review} | heeding
        inner, passed = {}, []
        if kind == "flow":
            node["flow"] = f"{name}_{letter}"
            inner, passed = _flow(rng, node["flow"], definitions, depth + 1)
        else:
            node |= {"tool": rng.choice(["probe", "probe_once", "probe_once"]), "retry": _RETRY}
        steps = [f"{letter}[0]", f"{letter}[1]"] if rng.random() < 0.4 else [letter]
        if len(steps) > 1:
            node |= rng.choice([{"map": [0, 1]}, {"loop": _TWO_ROUNDS}])
        for step in steps:
            gates[step] = above + _own(step, review)
            gates |= {f"{step}.{each}": gates[step] + _inside(step, found) for each, found in inner.items()}
            if "loop" in node:  # The next round's amount has passed this round's gates.
                above = gates[step] + _inside(step, passed)
        amount = f"{letter}.items[0].v" if "map" in node else f"{letter}.v"
        amounts[amount] = above if "loop" in node else gates[steps[0]] + _inside(steps[0], passed)
    last = list(amounts)[-1]
    definitions.append({"name": name, "nodes": nodes, "output": {"v": f"{{{{ {last} }}}}"}})
    return gates, amounts[last]


def _heeding(name, nodes, definitions):
    """The `when` that publishing wants after a map or a sub-flow which outlasts a rejection."""
    node = nodes.get(name, {})
    inside = [each for each in definitions if each["name"] == node.get("flow")]
    if "'skip'" in str([inside, "map" in node and node]):
        return {"when": f"{{{{ run.decisions.{name}.action != 'reject' }}}}"}
    return {}


_RETRY = {"attempts": 2, "backoff": 0}
_TWO_ROUNDS = {"until": "{{ index == 1 }}", "next": {"v": "{{ output.v }}"}, "max": 2}


def _review(rng, source):
    if rng.random() < 0.25:
        return None
    review = {"before": rng.choice([False, True, True, f"{{{{ {source} > {SMALL} }}}}"])}
    review |= rng.choice([{}, {"quorum": 2}, {"quorum": "{{ 1 + 1 }}"}, {"exclude_starter": True}])
    if source != "input.v" and rng.random() < 0.4:
        review["exclude_deciders_of"] = [source[0]]
    if rng.random() < 0.3:
        review["on_reject"] = "skip"
    if rng.random() < 0.3:
        review["below"] = 0.5
    if rng.random() < 0.3:
        action = "reject" if "quorum" in review else rng.choice(["accept", "reject"])
        review |= {"deadline": 1000, "on_deadline": action}
    return review


def _calls(given, review):
    calls = [{"id": str(index), "function": {"name": "pay", "arguments": given}} for index in range(2)]
    tools = {"pay": {"tool": "probe_once", "review": review}}
    return {"tool": "tool_calls", "config": {"tools": tools}, "input": {"message": {"tool_calls": calls}}}


def _own(step, review):
    return [Gate(step, review)] if review and review["before"] else []


def _inside(container, gates):
    return [Gate(f"{container}.{gate.step}", gate.review) for gate in gates]

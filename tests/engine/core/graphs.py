"""Random flows, with tools and reviewers whose every move follows from a name and an input."""

import random
from dataclasses import dataclass, field

from engine import HumanInterventionRequired, ToolError, ToolsNode
from engine.core.errors import Deferred


@dataclass
class Loop:
    at_least: int  # It ends on a result of at least this.
    adds: str | None  # The next input is the result, plus the round's number and this name's value.
    max: int
    on_max: str


@dataclass
class Node:
    name: str
    needs: dict  # Each dependency, and the key that lists it.
    reads: list
    unless: tuple | None  # It is skipped where this name has this value.
    over: str | None  # It is mapped over as many items as this name's value.
    flow: "Graph | None"
    keys: dict  # Those that the definition takes as they are.
    is_tool_calls: bool = False  # Its items are the tool calls of a message, and not those of a map.
    loop: Loop | None = None


@dataclass(eq=False)
class Graph:
    name: str
    nodes: dict = field(default_factory=dict)

    def definitions(self):
        """Its sub-flows' definitions, and then its own."""
        inner = [each for node in self.nodes.values() if node.flow for each in node.flow.definitions()]
        nodes = {name: self._definition(node) for name, node in reversed(self.nodes.items())}
        return [*inner, {"name": self.name, "nodes": nodes, "output": self._sum(self.nodes)}]

    def _definition(self, node):
        keys = self._tool_calls(node) if node.is_tool_calls else node.keys | {"input": self._sum(node.reads)}
        for need, key in node.needs.items():
            keys.setdefault(key, []).append(need)
        if node.unless:
            keys["when"] = f"{{{{ {self._value(node.unless[0])} != {node.unless[1]} }}}}"
        if node.over and not node.is_tool_calls:
            keys["map"] = f"{{{{ range({self._value(node.over)}) }}}}"
        if loop := node.loop:
            added = self._value(loop.adds) if loop.adds else 0
            keys["loop"] = {"max": loop.max, "on_max": loop.on_max}
            keys["loop"]["until"] = f"{{{{ output.v >= {loop.at_least} }}}}"
            keys["loop"]["next"] = {"v": f"{{{{ (output.v + index + {added}) % 4 }}}}"}
        return keys | {"flow": node.flow.name} if node.flow else keys

    def _tool_calls(self, node):
        calls = []
        for index in range(3):
            terms = [str(index) if name == "item" else self._value(name) for name in node.reads]
            value = f"({' + '.join(['0', *terms])}) % 4"
            calls.append(f"{{'function': {{'name': 'dice', 'arguments': {{'v': {value} }} }} }}")
        message = {"tool_calls": f"{{{{ [{', '.join(calls)}][:{self._value(node.over)}] }}}}"}
        return {"tool": "tool_calls", "config": {"tools": {"dice": node.keys}}, "input": {"message": message}}

    def _sum(self, names):
        return {"v": f"{{{{ ({' + '.join(['0', *map(self._value, names)])}) % 4 }}}}"}

    def _value(self, name):
        if name in self.nodes and self.nodes[name].is_tool_calls:
            replies = f"({name}.messages | default([]) | map(attribute='content') | join)"
            # The reply to a call whose input a person changed has that input too.
            results = f"""({replies} | replace('"arguments":{{"v"', ''))"""
            terms = [f"""{v} * {results}.count('"v":{v}')""" for v in (1, 2, 3)]
            return f"(({' + '.join(terms)}) % 4)"
        if name in self.nodes and self.nodes[name].over:
            return f"({name}.items | default([]) | select | sum(attribute='v') % 4)"
        return name if name == "item" else f"({name}.v | default(0))"


def random_graph(rng, name, depth=0, *, deadlines=False):
    """`deadlines` needs a runner with a simulated clock, on which each passes before a person answers."""
    graph = Graph(name)
    for letter in "abcdefg"[: rng.randint(1, 3) if depth else rng.randint(2, 7)]:
        earlier = rng.sample(list(graph.nodes), min(len(graph.nodes), rng.choice([0, 1, 1, 2, 3])))
        needs = {each: rng.choice(["needs", "may_skip", "optional", "optional"]) for each in earlier}
        over = rng.choice(["input", *needs]) if rng.random() < 0.3 else None
        is_tool_calls = bool(over) and rng.random() < 0.35
        names = ["input", *needs, *(["item"] if over else [])]
        unless = (rng.choice(names), rng.randrange(4)) if rng.random() < 0.3 else None
        if is_tool_calls and unless and unless[0] == "item":
            unless = None
        nests = depth < 2 and not is_tool_calls and rng.random() < 0.2
        flow = random_graph(rng, f"{name}_{letter}", depth + 1, deadlines=deadlines) if nests else None
        keys = _random_policies(rng, flow)
        if over and not is_tool_calls:
            keys["concurrency"] = rng.randint(1, 3)
        if deadlines and "review" in keys and rng.random() < 0.3:
            action = rng.choice(["accept", "accept", "reject", {"escalate": "seniors"}])
            keys["review"] |= {"deadline": rng.choice([0.001, 60]), "on_deadline": action}
        reads = [each for each in names if rng.random() < 0.7]
        graph.nodes[letter] = Node(letter, needs, reads, unless, over, flow, keys, is_tool_calls)
        if not over and rng.random() < 0.25:
            on_max = rng.choice(["fail", "accept", "accept", "review"])
            adds = rng.choice([None, *names])
            graph.nodes[letter].loop = Loop(rng.randint(1, 3), adds, rng.randint(1, 4), on_max)
    return graph


def _random_policies(rng, flow):
    def tool():
        return {"tool": "dice", "config": {"effect": rng.choice(EFFECTS), "seed": rng.randrange(10**6)}}

    keys = {} if flow else tool() | {"retry": {"attempts": rng.randint(1, 3), "backoff": 0.001}}
    if rng.random() < 0.2:
        keys["fallback"] = rng.choice([tool(), {"output": {"v": 1}}])
        # A sub-flow's fallback may neither pass an approval in it, nor repeat a `once` call.
        if flow and "'before'" in str(flow.definitions()):
            del keys["fallback"]
        elif flow and "'once'" in str(flow.definitions()) and "config" in keys["fallback"]:
            keys["fallback"]["config"]["effect"] = "none"
    if rng.random() < 0.35:
        rules = [{"below": 0.5}, {"when": "{{ output.v == 2 }}"}, {"before": True}, {"on_error": False}]
        keys["review"] = dict(rule.popitem() for rule in rules if rng.random() < 0.4)
    return keys


EFFECTS = ["none", "none", "repeatable", "once"]


def roll(config, step, given, attempt, feedback=()):
    """What a call does: ("ok" or "ask", its output), or ("fail", whether it is retryable)."""
    rng = random.Random(f"{config['seed']} {step} {given['v']}")
    failures, retryable = rng.choice([0] * 12 + [1, 1, 2, 99]), rng.choice([None, True, True, False])
    if attempt <= failures:
        return "fail", retryable
    told = sum(int(each["comment"]) + (each["output"] or {"v": 0})["v"] for each in feedback)
    output = {"v": (rng.randrange(4) + told) % 4, "confidence": rng.choice([0.2, 0.9])}
    return "ask" if rng.random() < 0.1 else "ok", output


def defers(config, step, memo):
    """Whether a call raises `Deferred` in place of rolling. It does so at most once an attempt."""
    return not memo and random.Random(f"{config['seed']} {step}").random() < 0.15


def verdict(step, reason, given, attempts, has_proposal):
    """A reviewer's answer, as the body of a decision."""
    rng = random.Random(f"{step} {reason} {given.get('v')} {attempts}")
    value, chance = {"v": rng.randrange(4)}, rng.random()
    if chance < 0.1:
        return {"action": "reject"}
    if reason == "approval":
        return {"action": "edit", "input": value} if chance < 0.4 else {"action": "accept"}
    if chance < 0.3 and attempts is not None:
        retry = {"action": "retry", "comment": rng.choice(["", "1", "2"])}
        return retry | {"input": value} if chance < 0.2 else retry
    return {"action": "accept"} if chance < 0.6 and has_proposal else {"action": "edit", "output": value}


class Dice(ToolsNode):
    name = "dice"

    def __init__(self):
        self.calls = []

    def effect_for(self, config):
        return config["effect"]

    async def execute(self, input_data, context):
        if defers(context.config, context.node, context.memo):
            raise Deferred(0.001, memo={"waited": True})
        self.calls.append(context.node)
        kind, detail = roll(context.config, context.node, input_data, context.attempt, context.feedback)
        if kind == "fail":
            raise ToolError("bad luck", retryable=detail)
        if kind == "ask":
            raise HumanInterventionRequired("Well?", detail)
        return detail

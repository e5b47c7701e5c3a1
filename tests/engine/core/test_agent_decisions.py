"""Random agents under random timing, crashes and reruns. TEST_SEEDS=20000 makes a long search of it."""

import os
import random
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache

from engine.core.errors import Conflict
from engine.core.scheduling.outcomes import Failed, Succeeded
from engine.core.states import ENDED
from engine.core.values import digest, dump, load
from tests.engine.core.agents import NAMES, random_agent, reply_of_model
from tests.engine.core.simulation import Simulation
from tests.support.partial_loading import loading_little

SEEDS = range(int(os.environ.get("TEST_SEEDS", "30")))
REVIEWER = "rosalind"
BY_HAND = "Written by a person."


class AgentSimulation(Simulation):
    """Also checks each request to the model, and each call that the model asked for."""

    def defers(self, call):
        return call.whole_input is None and super().defers(call)

    def outcome_of(self, call):
        if call.whole_input is None:
            return super().outcome_of(call)
        message = reply_of_model(
            call.use.config["model"], load(call.whole_input)["messages"], call.attempts + 1
        )
        if message is None:
            return Failed("tool_error", "The model is down.", True)
        return Succeeded(dump({"text": message["content"], "message": message}))

    def _check_call(self, call):
        super()._check_call(call)
        tree_node = self.tree().by_name[call.step]
        if call.whole_input is not None:
            asked = load(call.whole_input)
            assert tuple(each["function"]["name"] for each in asked["tools"]) == NAMES
            assert REVIEWER not in call.whole_input
            check_conversation(tree_node.parent, asked["messages"])
        elif tree_node.parent.node.calls:
            check_call(tree_node, load(call.input))


def check_conversation(agent, messages):
    """Each reply of the model answers just what stands before it, and each call has its own reply."""
    assert messages[0]["content"].startswith(agent.step.input_value["prompt"])
    sets_of_calls = iter(each for each in agent.children[1::2] if each.children)
    for at, message in enumerate(messages):
        if message["role"] == "assistant" and not agent.step.state.feedback:
            assert message["content"] in (digest(messages[:at]), BY_HAND), "It rests on an outdated turn."
        if asked := message.get("tool_calls"):
            replies = messages[at + 1 : at + 1 + len(asked)]
            assert [each["tool_call_id"] for each in replies] == [each["id"] for each in asked]
            for call, reply in zip(next(sets_of_calls).children, replies, strict=True):
                check_reply(call.step, load(reply["content"]))


def check_reply(step, told):
    if step.state.input_is_corrected and step.input:
        assert told["arguments"]["v"] == step.input_value["v"]
    if step.status == "succeeded":
        assert told.get("result", told) == step.result
    else:
        assert told["kind"] == load(step.error)["kind"]
    if step.is_rejected:
        assert told["error"].endswith(step.state.decision["comment"])


def check_call(call, given):
    agent, state = call.parent.parent, call.step.state
    if call.item["name"] == "pay":
        assert given["who"] == agent.step.input_value["bind"]["pay"]["who"]
    if not (state.input_is_corrected or state.saved_correction):
        assert given["v"] == call.item["arguments"]["v"]
    if call.node.use.effect == "once" and not (state.approved or state.decision or call.step.epoch):
        earlier = [each for calls in agent.children[1 : call.parent.index : 2] for each in calls.children]
        made = [each.step for each in earlier if each.node is call.node and each.step.source == "tool"]
        assert given not in [each.input_value for each in made if each.status == "succeeded"]


@lru_cache(maxsize=1)
def _graph(seed):
    return random_agent(random.Random(seed))


@contextmanager
def simulated(seed, timing):
    """With an odd `timing`, each step and value is loaded only when it is used."""
    rng, graph, partial = random.Random(timing), _graph(seed // 5), bool(timing % 2)
    simulation = AgentSimulation(rng, graph, {"v": seed % 5}, partial=partial)
    try:
        with loading_little() if partial else nullcontext():
            yield rng, simulation
    except Exception as error:
        error.add_note("\n".join(map(str, [f"Seed {seed}", *graph.definitions(), *simulation.log])))
        raise


def verdict_on(tree_node):
    step, is_agent = tree_node.step, tree_node.node.agent is not None
    rng = random.Random(f"{step.name} {step.pause['reason']} {step.state.ticket} {step.state.last_child}")
    value, chance = {"v": rng.randrange(3)}, rng.random()
    signed = {"by": REVIEWER, "comment": rng.choice(["", "1", "2"])}
    if chance < (0.05 if is_agent else 0.2):
        return {"action": "reject", **signed}
    if step.pause["reason"] == "approval":
        edit = {"action": "edit", "input": step.input_value | value}
        return (edit if chance < 0.5 and not is_agent else {"action": "accept"}) | signed
    if chance < 0.5:
        return {"action": "retry", **signed}
    if step.state.proposal is not None:
        return {"action": "accept", **signed}
    return {"action": "edit", "output": {"text": BY_HAND} if is_agent else value, **signed}


def waiting_in(tree):
    return [each for each in tree.by_name.values() if each.step.question]


def finish(rng, simulation):
    simulation.settle()
    while waiting := waiting_in(tree := simulation.tree()):
        tree_node = rng.choice(waiting)
        simulation.decide(tree_node.step.name, verdict_on(tree_node))
        simulation.settle()
    assert tree.run.status in ENDED
    assert not [name for name, step in simulation.steps.items() if step.status in ("running", "waiting")]
    for each in tree.by_name.values():
        if tree.run.status == "succeeded" and each.node.agent and "messages" in (each.step.result or {}):
            check_conversation(each, each.step.result["messages"])
    return tree


def meddle(rng, simulation):
    tree, chance, value = simulation.tree(), rng.random(), {"v": rng.randrange(3)}
    if chance < 0.2:
        simulation.crash()
    elif chance < 0.23 and tree.run.status not in ENDED:
        simulation.cancel()
    elif chance < 0.8 and (waiting := waiting_in(tree)):
        tree_node = rng.choice(waiting)
        simulation.decide(tree_node.step.name, verdict_on(tree_node))
    elif chance > 0.8:
        tree_node, bodies = rng.choice(list(tree.by_name.values())), [{}]
        if tree_node.node.runs == "dice" and tree_node.step.input:
            bodies += [{"output": value}, {"input": tree_node.step.input_value | value}]
        elif tree_node.parent.node.agent and tree_node.node.use:
            bodies += [{"output": {"message": {"role": "assistant", "content": BY_HAND}}}]
        simulation.rerun(tree_node.step.name, **rng.choice(bodies))


def test_an_agent_makes_the_same_requests_and_calls_in_any_order():
    succeeded = 0
    for seed in SEEDS:
        ends = []
        for timing in (2 * seed, 2 * seed + 1):
            with simulated(seed, timing) as (rng, simulation):
                tree = finish(rng, simulation)
                # Which steps finish beside a failure is a matter of timing.
                is_whole = tree.run.status == "succeeded"
                ends.append(is_whole and (tree.by_name["agent"].step.output, Counter(simulation.calls)))
                assert ends[0] == ends[-1]
        succeeded += is_whole
    assert succeeded > len(SEEDS) / 4


def test_crashes_and_reruns_leave_a_whole_conversation_and_repeat_no_call():
    for seed in SEEDS:
        with simulated(seed, seed) as (rng, simulation):
            for _ in range(rng.randint(5, 40)):
                for _ in range(rng.randrange(8)):
                    simulation.tick()
                with suppress(Conflict):
                    meddle(rng, simulation)
            finish(rng, simulation)

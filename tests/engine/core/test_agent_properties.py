"""Agents on a random model, with steps and values loaded only when used. TEST_SEEDS=2000 searches longer."""

import os
import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product

from engine.core.scheduling.outcomes import Succeeded
from engine.core.values import dump, load
from tests.engine.core.simulation import Simulation
from tests.support.partial_loading import loading_little

SEEDS = range(int(os.environ.get("TEST_SEEDS", "12")))
TOOLS = {
    "look": {"tool": "dice", "config": {"effect": "none"}},
    "pay": {"tool": "dice", "config": {"effect": "once"}},
    "refund": {"tool": "dice", "config": {"effect": "once", "seed": 1}, "review": {"before": True}},
}
PLACES = [{}, {"map": [0, 1, 2], "concurrency": 2}, {"loop": {"until": "{{ index == 1 }}", "max": 2}}]


@dataclass(frozen=True)
class AgentFlow:
    place: int

    def definitions(self):
        node = {"tool": "agent", "config": {"model": "any", "tools": TOOLS}, "input": {"prompt": "Help."}}
        keys = PLACES[self.place]
        if "loop" in keys:
            keys = {"loop": keys["loop"] | {"next": {"prompt": "{{ output.text }}"}}}
        return [{"name": "flow", "nodes": {"help": node | keys}}]


class Conversations(Simulation):
    """The model often repeats a call, within one turn and across turns."""

    def __init__(self, seed, *, partial):
        super().__init__(
            random.Random(seed), AgentFlow(seed * len(PLACES) // len(SEEDS)), {}, partial=partial
        )
        self.seed, self.partial, self.requests, self.payments = seed, partial, {}, Counter()

    def defers(self, call):
        return False

    def calls_for(self, rng):
        return [(rng.choice([*TOOLS, "pay"]), rng.randrange(2)) for _ in range(rng.randint(1, 5))]

    def outcome_of(self, call):
        if call.whole_input is None:
            return Succeeded(call.input)
        assert self.requests.setdefault(call.step, call.whole_input) == call.whole_input
        rng = random.Random(f"{self.seed} {call.step}")
        turn = sum(each["role"] == "assistant" for each in load(call.whole_input)["messages"])
        if turn > rng.randrange(3):
            return Succeeded(dump({"text": "Done.", "message": {"role": "assistant", "content": "Done."}}))
        calls = [
            {"id": f"call-{turn}-{index}", "function": {"name": name, "arguments": dump({"v": value})}}
            for index, (name, value) in enumerate(self.calls_for(rng))
        ]
        return Succeeded(dump({"message": {"role": "assistant", "content": None, "tool_calls": calls}}))

    def _check_call(self, call):
        super()._check_call(call)
        tree_node = self.tree().by_name[call.step]
        if call.whole_input is None and tree_node.item["name"] == "pay":
            payment = tree_node.parent.parent.step.name, call.input
            self.payments[payment] += 1
            assert self.payments[payment] == 1, "The model repeated a `once` call unasked."

    def play(self, *, crashing=False):
        try:
            with loading_little() if self.partial else nullcontext():
                while self.tick() or self._answer():
                    if crashing and self.rng.random() < 0.05:
                        self.crash()
                    elif self.rng.random() < 0.1:
                        self._answer()
            assert self.stored.status == "succeeded", self.stored.run.error
        except Exception as error:
            error.add_note("\n".join(map(str, [f"Seed {self.seed}", *self.log])))
            raise
        return self

    def _answer(self):
        """Answers one task, if there is any. A call that a crash interrupted is found to have been made."""
        if not (waiting := [step for step in self.steps.values() if step.question]):
            return False
        step = self.rng.choice(waiting)
        if step.pause["reason"] == "unknown_outcome":
            self.decide(step.name, {"action": "edit", "output": step.input_value})
        else:
            action = random.Random(f"{self.seed} {step.name}").choice(["accept", "accept", "reject"])
            self.decide(step.name, {"action": action})
        return True


def test_a_conversation_is_the_same_however_little_of_it_is_in_memory():
    for seed in SEEDS:
        whole, partial = (Conversations(seed, partial=partial).play() for partial in (False, True))
        assert partial.requests == whole.requests, seed
        assert Counter(partial.calls) == Counter(whole.calls), seed
        assert partial.stored.run.output == whole.stored.run.output, seed


def test_crashes_repeat_no_payment_and_change_no_request():
    payments = sum(len(Conversations(seed, partial=True).play(crashing=True).payments) for seed in SEEDS)
    assert payments > len(SEEDS)


def test_a_call_that_waits_for_room_is_not_overtaken_by_its_repeat():
    class Repeating(Conversations):
        def calls_for(self, rng):
            return [("pay", 1), ("look", 1), ("pay", 1)]

    for answers in product([False, True], repeat=5):
        simulation = Repeating(0, partial=True)
        simulation.room.has_room = _answering(simulation, iter(answers))
        assert list(simulation.play().payments.values()) == [1]


def _answering(simulation, answers):
    """Gives these answers once the first turn's calls have been made into steps, and otherwise has room."""
    return lambda size: (
        next(answers, True) if "help[1][0]" in simulation.leased_run.scheduler.tree.by_name else True
    )

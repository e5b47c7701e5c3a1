"""Random posts, reruns, cancels, timeouts and lost deliveries. TEST_SEEDS=300 makes a long search of it."""

import os
import random
from collections import defaultdict
from contextlib import nullcontext

from engine.core.scheduling.event_waits import open_event_wait
from engine.events import delivery, posting
from engine.events import waits as stored_waits
from engine.events.expiry import remove_expired_events
from engine.models import EventWait
from engine.runner import execute_batch
from engine.runtime import clock
from engine.transitions.records import read_runs, read_steps
from tests.engine.events.flows import waits
from tests.support.partial_loading import loading_little

NODES = {
    "a": waits(seconds=None),
    "b": waits(seconds=100, retry={"attempts": 2, "backoff": 0}, fallback={"output": {"data": None}}),
    "each": waits("{{ item }}", seconds=None, map=["x", "y", "x"], concurrency=1),
    "again": waits(needs=["b"], seconds=None, loop={"until": "{{ index == 1 }}", "max": 2}),
}


class World:
    """The runs and the events of one seed, which has an event name of its own."""

    def __init__(self, site, seed):
        self.site, self.name = site, f"seed{seed}"
        nodes = {key: node | {"config": node["config"] | {"name": self.name}} for key, node in NODES.items()}
        site.publish(nodes, name=self.name)
        self.events = []
        """Each one's key and time. Its data is its place in this list."""
        self.first_event = {}
        """For each run, the place of the first event that came after it was created."""
        self.takers = defaultdict(dict)

    def start(self, key):
        self.first_event[self.site.api.start(self.name, {"order": key})["id"]] = len(self.events)

    def post(self, number, key):
        body = {"name": self.name, "key": key, "data": number, "id": number}
        is_new = number == len(self.events)
        assert self.site.api.post("/events", json=body).status_code == (202 if is_new else 200)
        self.events += [(key, clock.now())] * is_new

    def check(self, *, at_rest):
        for run, first in self.first_event.items():
            steps = [each.step for each in read_runs([run])[0].tree(read_steps([run])[run]).root.within()]
            takers = self.takers[run]
            for step in steps:
                if step.state.event and step.state.event.get("arrived") and step.output:
                    number = step.result["data"]
                    assert takers.setdefault(number, step.name) == step.name, "Two steps took one event."
                    assert number >= first and self.events[number][0] == step.state.event["key"]
            waiting = {step.name: wait for step in steps if (wait := open_event_wait(step))}
            assert waiting.keys() == set(EventWait.objects.filter(run=run).values_list("step", flat=True))
            if at_rest:
                self._check_nothing_is_due(run, steps, waiting)

    def _check_nothing_is_due(self, run, steps, waiting):
        if read_runs([run])[0].status == "cancelled":
            return
        held = [step.state.event for step in steps if step.state.event and step.state.event.get("arrived")]
        for key in "xy":
            sent = [
                n for n, event in enumerate(self.events) if event[0] == key and n >= self.first_event[run]
            ]
            taken = [n for n in sent if n in self.takers[run]]
            assert taken == sent[: len(taken)], "An older event was passed over."
            assert len([each for each in held if each["key"] == key]) <= len(taken)
            for name, wait in waiting.items():
                assert wait["until"] is None or wait["until"] > clock.now(), f"{name} did not time out."
                mine = [n for n in sent if self.takers[run].get(n, name) == name]
                assert wait["key"] != key or not mine, f"{name} waits for an event that has come."


def test_no_event_is_lost_or_taken_twice_in_any_order(site, pass_time, monkeypatch):
    for seed in range(int(os.environ.get("TEST_SEEDS", "2"))):
        print("Seed", seed)
        with loading_little() if seed % 2 else nullcontext():
            play(site, seed, pass_time, monkeypatch)


def play(site, seed, pass_time, monkeypatch):
    rng, world = random.Random(seed), World(site, seed)
    world.start("x")
    for _ in range(25):
        chance, run = rng.random(), {"id": rng.choice(list(world.first_event))}
        with monkeypatch.context() as patch:
            if rng.random() < 0.3:  # Each process dies right after its commit.
                patch.setattr(posting, "offer_event_now", lambda event: None)
                patch.setattr(stored_waits, "check_waits_now", lambda ids: None)
            if chance < 0.08:
                world.start(rng.choice("xy"))
            elif chance < 0.5:
                count = len(world.events)
                world.post(rng.choice([count, count, rng.randint(0, count)]), rng.choice("xxy"))
            elif chance < 0.75:
                execute_batch()
            elif chance < 0.82:
                pass_time(60)
                remove_expired_events()
            else:
                come_to_rest(site, world, run)
                if chance < 0.85:
                    site.api.post(f"/runs/{run['id']}/cancel")
                else:
                    assert site.ask_rerun(run, rng.choice(list(NODES))).status_code == 200
        world.check(at_rest=False)
    come_to_rest(site, world, run)
    for each in world.first_event:
        site.api.post(f"/runs/{each}/cancel")


def come_to_rest(site, world, run):
    while True:
        site.settle(run)
        if not delivery._anything_due():
            break
        delivery.deliver_due()
    world.check(at_rest=True)

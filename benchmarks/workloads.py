"""The workloads, as every engine must run them. Each step gives one more than the deepest before it."""

from dataclasses import dataclass

START = {"depth": 0}
HOPS, WIDTH = 100, 500
TURNS = 5
"""How often an agent asks its model. Each turn but the last calls one step."""
IO_SECONDS = 0.5
ARMS = ((1.0, 0.1, 0.1), (0.1, 0.1, 1.0))
"""The seconds that each step of `skew`'s two branches takes."""
THINKING_SECONDS = 0.05
"""Between a pause and its decision, in `resume`."""
IDLE_SECONDS = 1.3
"""How long the engine has had nothing to do, in the workloads that begin idle."""
CONNECTIONS = 64
"""How many requests are in flight when each run has its own."""
LIBRARIES = ("langgraph", "dbos")


@dataclass(frozen=True)
class Workload:
    flow: str
    runs: int
    steps: int
    depth: int
    """What the last step must give."""
    peers: tuple[str, ...] = LIBRARIES
    thinking: float = 0
    """If the run pauses, the seconds until its decision. The time from there to the next step is measured."""

    @property
    def warm_up_runs(self):
        return 5 if self.thinking else min(self.runs, CONNECTIONS)


WORKLOADS = {
    "diamond": Workload("diamond", runs=500, steps=4, depth=3),
    "diamond-http": Workload("diamond", runs=500, steps=4, depth=3, peers=("restate",)),
    "io": Workload("io", runs=1000, steps=4, depth=3),
    "fanout": Workload("fanout", runs=1, steps=WIDTH + 2, depth=3),
    "fanout-http": Workload("fanout", runs=1, steps=WIDTH + 2, depth=3, peers=("restate",)),
    "chain": Workload("chain", runs=1, steps=HOPS, depth=HOPS),
    "chain-http": Workload("chain", runs=1, steps=HOPS, depth=HOPS, peers=("restate",)),
    "skew": Workload("skew", runs=1, steps=8, depth=5),
    "agent": Workload("agent", runs=200, steps=TURNS - 1, depth=TURNS - 1, peers=("langgraph",)),
    "resume": Workload(
        "resume", runs=25, steps=3, depth=3, peers=(*LIBRARIES, "restate"), thinking=THINKING_SECONDS
    ),
    "resume-idle": Workload(
        "resume", runs=3, steps=3, depth=3, peers=("dbos", "restate"), thinking=IDLE_SECONDS
    ),
}

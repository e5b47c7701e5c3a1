"""The workloads, as every engine must run them. Each step gives one more than the deepest before it."""

from dataclasses import dataclass

HOPS, WIDTH = 100, 500
IO_SECONDS = 0.5
ARMS = ((1.0, 0.1, 0.1), (0.1, 0.1, 1.0))
"""The seconds that each step of `skew`'s two branches takes."""
THINKING_SECONDS = 0.05
"""Between a pause and its decision, in `resume`."""


@dataclass(frozen=True)
class Workload:
    runs: int
    steps: int
    depth: int
    """What the last step must give."""


WORKLOADS = {
    "diamond": Workload(runs=500, steps=4, depth=3),
    "io": Workload(runs=1000, steps=4, depth=3),
    "fanout": Workload(runs=1, steps=WIDTH + 2, depth=3),
    "chain": Workload(runs=1, steps=HOPS, depth=HOPS),
    "skew": Workload(runs=1, steps=8, depth=5),
    "resume": Workload(runs=50, steps=3, depth=3),
}

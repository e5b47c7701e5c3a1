"""The bounds that hold under load, each checked on a real cluster: `python -m benchmarks.bounds [NAME…]`.

A module of this package has the cases of one topic. A case is a function, marked with `@case`, that gets a
started cluster with an empty database, and yields a `Figure` for each thing that it measures:

    @case(workers=2, TOOLSNODE_LEASE_SECONDS=2)
    def large_map(site):
        ...
        yield Figure("the worker's memory", site.caps.peak_megabytes(site.runner), "MB", at_most=500)

Capitalised keywords are settings. A module may define tools and name itself in `TOOLSNODE_TOOLS`.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A measurement and its bound. With no bound, it is only printed."""

    what: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def holds(self):
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self):
        limits = {"at least": self.at_least, "at most": self.at_most}
        bound = ", ".join(f"{word} {limit:,g}" for word, limit in limits.items() if limit is not None)
        value = f"{self.value:,.0f}" if abs(self.value) >= 100 else f"{self.value:.3g}"
        return f"{self.what}: {value} {self.unit}".rstrip() + (f" ({bound})" if bound else "")


@dataclass(frozen=True, kw_only=True)
class Case:
    measure: Callable
    workers: int
    seconds: int
    megabytes: int
    open_files: int
    env: dict

    @property
    def name(self):
        return f"{self.measure.__module__.rpartition('.')[2]}.{self.measure.__name__}"


def case(*, workers=1, seconds=90, megabytes=600, open_files=1024, **env):
    """Marks a case. `seconds` caps the case. `megabytes` and `open_files` cap each ToolsNode process."""
    return lambda measure: Case(
        measure=measure, workers=workers, seconds=seconds, megabytes=megabytes, open_files=open_files, env=env
    )

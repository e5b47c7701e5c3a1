"""What the tags of `{% load charts %}` draw. A tone is good, warn, bad, busy, brand or neutral."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ColumnSeries:
    """One layer of a column chart, with a value for each of the chart's labels."""

    name: str
    values: Sequence[float]
    tone: str = "brand"


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    band: tuple[float, float] | None = None
    """The low and the high end of an interval around `y`."""
    label: str = ""
    """What to call `x`, such as a date. Labelled points also label the axis."""


@dataclass(frozen=True)
class LineSeries:
    name: str
    points: Sequence[Point]
    tone: str = "brand"
    dashed: bool = False
    """For a reference, such as a target or the diagonal of a reliability plot. It gets no dots."""

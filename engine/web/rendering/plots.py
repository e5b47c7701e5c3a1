"""The geometry of charts. Places are percentages, as text, so that no locale can respell them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def covering(cls, values: Sequence[float], *, whole: bool = False) -> "Axis":
        """From zero, or below it, in at most five round steps."""
        low, high = min([0, *values]), max([0, *values])
        high = high if high > low else low + 1
        unit = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times * 5 >= (high - low) * 0.999999)
        step = max(step, 1) if whole else step
        return cls(math.floor(low / step) * step, math.ceil(round(high / step, 6)) * step, step)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[float]:
        return [self.low + self.step * n for n in range(round((self.high - self.low) / self.step) + 1)]

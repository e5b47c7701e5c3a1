"""The evidence that later audits give against a certificate. No I/O.

It is a mixture of likelihood ratios, over how bad the error has become and since when. While the true
error is within the target, that is a supermartingale which starts at 1 or less. By Ville's inequality, it
then ever reaches 1/RISK with a chance of RISK at most, however often it is looked at.
"""

from dataclasses import dataclass, field

from review.quality.bounds import RISK

_ODDS = (1.5, 2.5, 5, 15)
"""The alternatives, as multiples of the target's odds."""
_RESTART_EVERY = 100
"""Without fresh starts, a long good record would hide a late change."""


@dataclass
class Evidence:
    seen: int = 0
    wrong: int = 0
    ratios: list[float] = field(default_factory=lambda: [0.0] * len(_ODDS))

    def add(self, wrong: bool, max_error: float) -> None:
        restarts, since = divmod(self.seen, _RESTART_EVERY)
        stake = 0 if since else 1 / ((restarts + 1) * (restarts + 2) * len(_ODDS))
        self.ratios = [
            (ratio + stake) * (odds if wrong else 1) / (1 + max_error * (odds - 1))
            for ratio, odds in zip(self.ratios, _ODDS, strict=True)
        ]
        self.seen += 1
        self.wrong += wrong

    @property
    def contradicts(self) -> bool:
        return sum(self.ratios) >= 1 / RISK

"""Usage by flow, node and model. A run's `usage` column holds a list of these lines."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.conf import settings

from engine.core.definition.plan import ToolUse
from engine.core.definition.usage import Usage
from engine.core.values import JsonObject

_BILLION = 1_000_000_000


class UsageLine(NamedTuple):
    """It is stored as a JSON list, so the order of its fields must not change."""

    flow: str
    node: str
    model: str
    requests: int
    prompt_tokens: int
    completion_tokens: int
    billionths: int
    """The cost of the priced requests, in billionths of the currency. Whole numbers add up exactly."""
    unpriced: int
    """How many of the requests had no price."""

    @property
    def priced_cost(self) -> float:
        return self.billionths / _BILLION

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.priced_cost

    def negated(self) -> "UsageLine":
        return UsageLine(self.flow, self.node, self.model, *(-figure for figure in self[3:]))


def priced(use: ToolUse, usage: Usage) -> UsageLine:
    """The line of one request, at this process's prices."""
    price = settings.TOOLSNODE_MODEL_PRICES.get(usage.model)
    model, prompt, completion = usage
    millionths = prompt * price["prompt"] + completion * price["completion"] if price else 0
    return UsageLine(
        use.flow, use.node, model, 1, prompt, completion, round(millionths * 1000), int(not price)
    )


def lines_in(stored: list[list[Any]] | None) -> list[UsageLine]:
    return [UsageLine(*each) for each in stored or ()]


def summed(lines: Iterable[UsageLine]) -> list[UsageLine]:
    """One line for each flow, node and model."""
    sums: dict[tuple[str, str, str], UsageLine] = {}
    for line in lines:
        key = line[:3]
        sums[key] = total([sums[key], line], key) if key in sums else line
    return list(sums.values())


def total(lines: Iterable[UsageLine], names: tuple[str, str, str] = ("", "", "")) -> UsageLine:
    columns = zip((0, 0, 0, 0, 0), *(line[3:] for line in lines), strict=True)
    return UsageLine(*names, *map(sum, columns))


def usage_json(stored: list[list[Any]] | None) -> JsonObject:
    """A run's usage as the API gives it."""
    whole = total(lines_in(stored)) if stored else _NOTHING
    return {
        "prompt_tokens": whole.prompt_tokens,
        "completion_tokens": whole.completion_tokens,
        "cost": whole.cost,
    }


_NOTHING = total([])

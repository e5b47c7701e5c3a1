"""The tokens of one request to a model, as a tool reports them."""

from contextlib import suppress
from typing import Any, NamedTuple

_MOST_TOKENS = 100_000_000
"""No request is this large, so a higher count is the provider's mistake."""
_LONGEST_NAME = 200


class Usage(NamedTuple):
    model: str
    prompt_tokens: int
    completion_tokens: int

    @classmethod
    def of(cls, model: object, prompt_tokens: object, completion_tokens: object) -> "Usage":
        """Takes any values, because a fault in them must not fail a call that has been paid for."""
        name = "".join(filter(str.isprintable, model[:_LONGEST_NAME])) if isinstance(model, str) else ""
        return cls(name, _token_count(prompt_tokens), _token_count(completion_tokens))


def ignore_usage(*reported: object) -> None:
    """Takes the reports of a call that is in no stored run."""


def _token_count(given: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(given, bool) and 0 <= (count := int(given)) <= _MOST_TOKENS:
            return count
    return 0

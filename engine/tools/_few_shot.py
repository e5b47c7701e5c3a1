"""Finds few-shot examples for `llm`: the past decisions most similar to an input, as chat messages."""

import time
from functools import lru_cache
from itertools import islice

import numpy as np

from engine.classifier.tfidf import Tfidf
from engine.core.definition.context import ExecutionContext
from engine.core.definition.conversation import attachments_in, messages_of
from engine.core.definition.step_path import StepPath
from engine.core.values import JsonObject, dump, load
from engine.hooks import review
from engine.runtime.batching import Batcher
from engine.tools._conversations import ORIGINAL_INPUT, reply_of

_NEWEST = 2000
_LONGEST_EXAMPLE = 4000
_MOST_TERMS = 50_000
_FRESH_SECONDS = 60
_NODES_IN_MEMORY = 16


async def few_shot_examples(input_data: JsonObject, context: ExecutionContext) -> list[JsonObject]:
    """Returns the examples, the most similar last. A decision on this very input is never among them."""
    node = StepPath(context.node).without_indexes
    wordings = [_wording(_turns(each)) for each in (input_data, context.memo.get(ORIGINAL_INPUT, input_data))]
    return await _finder.ask((context.flow, node, dump(context.config), wordings))


class _Index:
    def __init__(self, flow: str, node: str, config: JsonObject) -> None:
        self._count, self._examples = config["examples"], dict[str, list[JsonObject]]()
        for given, answer in islice(review.labels.get().for_node(flow, node), _NEWEST):
            turns, reply = _turns(given), reply_of(answer, config)
            if attachments_in(
                turns
            ):  # They belong to another run, and the answer makes no sense without them.
                continue
            if reply and (wording := _wording(turns)) and len(dump([*turns, reply])) <= _LONGEST_EXAMPLE:
                self._examples.setdefault(wording, [*turns, reply])
        self._wordings = list(self._examples)
        if self._wordings:
            self._features = Tfidf.fit(self._wordings, _MOST_TERMS)
            self._matrix = self._features.transform(self._wordings)

    def nearest(self, wording: str, *own: str) -> list[JsonObject]:
        if not self._wordings:
            return []
        scores = (self._matrix @ self._features.transform([wording]).T).toarray().ravel()
        best = (self._wordings[row] for row in np.argsort(-scores, kind="stable") if scores[row] > 0)
        # If this step is drawn for an audit, having shown it the answer to its own input would make the audit
        # worthless.
        chosen = list(islice((each for each in best if each not in (wording, *own)), self._count))
        return [turn for each in reversed(chosen) for turn in self._examples[each]]


@lru_cache(_NODES_IN_MEMORY)
def _index(flow: str, node: str, config: str, period: int) -> _Index:
    return _Index(flow, node, load(config))


def _find_all(requests: list[tuple[str, str, str, list[str]]]) -> list[list[JsonObject]]:
    period = int(time.monotonic() // _FRESH_SECONDS)
    return [_index(flow, node, config, period).nearest(*own) for flow, node, config, own in requests]


def _turns(input_data: JsonObject) -> list[JsonObject]:
    messages = messages_of(input_data) if isinstance(input_data.get("messages", []), list) else []
    return [each for each in messages if isinstance(each, dict) and each.get("role") != "system"]


def _wording(turns: list[JsonObject]) -> str:
    contents = (each.get("content") or "" for each in turns)
    return "\n".join(each if isinstance(each, str) else dump(each) for each in contents).strip()


_finder = Batcher(_find_all)

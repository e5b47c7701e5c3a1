"""Keeps the sources and confidences of an `extract` output true of the values that a person left in it."""

from collections.abc import Iterator
from typing import Any

from engine.core.definition.agreement import same
from engine.core.definition.dotted_paths import leaves
from engine.core.values import JsonObject


def corrected_sources(proposal: JsonObject, output: JsonObject, fields: list[str]) -> JsonObject:
    """The `sources` and `confidence_by_field` of an output whose own `fields` a person may have edited.

    A value that was kept keeps both, even if its row has moved. Any other is certain, and has a source only
    if the person gave it a new one.
    """
    before, after = ({name: each[name] for name in fields if name in each} for each in (proposal, output))
    origins = dict(_origins(before, after, (), ()))
    proposed, given = _mapping(proposal, "sources"), _mapping(output, "sources")
    scores = _mapping(proposal, "confidence_by_field")
    sources, confidences = {}, {}
    for path, value in leaves(after):
        if value is None:
            continue
        origin = origins.get(path)
        confidences[path] = scores.get(origin, 1)
        if path in given and not same(given[path], proposed.get(path)):
            sources[path] = given[path]
        elif origin in proposed:
            sources[path] = proposed[origin]
    return {"confidence_by_field": confidences, "sources": sources}


def _origins(
    before: Any, after: Any, old: tuple[str, ...], new: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """For each value that was kept, its path now and its path in the proposal."""
    if isinstance(before, dict) and isinstance(after, dict):
        for name in after.keys() & before.keys():
            yield from _origins(before[name], after[name], (*old, name), (*new, name))
    elif isinstance(before, list) and isinstance(after, list):
        for now, then in _matched_rows(before, after).items():
            yield from _origins(before[then], after[now], (*old, str(then)), (*new, str(now)))
    elif same(before, after):
        yield ".".join(new), ".".join(old)


def _matched_rows(before: list[Any], after: list[Any]) -> dict[int, int]:
    """Maps indexes in `after` to those in `before`. An edited row is matched only if no row has moved."""
    matched = {at: at for at, rows in enumerate(zip(before, after, strict=False)) if same(*rows)}
    free = [at for at in range(len(before)) if at not in matched]
    for now, row in enumerate(after):
        then = None if now in matched else next((at for at in free if same(before[at], row)), None)
        if then is not None:
            matched[now] = then
            free.remove(then)
    in_place = len(before) <= len(after) and all(now == then for now, then in matched.items())
    return matched | ({at: at for at in free} if in_place else {})


def _mapping(output: JsonObject, name: str) -> dict[Any, Any]:
    return value if isinstance(value := output.get(name), dict) else {}

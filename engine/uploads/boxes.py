"""A run's output as a batch's results give it: what the documents say, without where on the page."""

from typing import Any

from engine.core.values import JsonObject


def without_boxes(output: JsonObject) -> JsonObject:
    """Knows the results of `extract` and `read_document` by shape, so a flow's own `sources` stays."""
    dropped: tuple[str, ...] = ()
    if isinstance(sources := output.get("sources"), dict) and "confidence_by_field" in output:
        if _all_have(list(sources.values()), "box"):
            dropped = ("sources", "confidence_by_field", "confidence_method")
    elif "text" in output and output.get("pages") and _all_have(output["pages"], "lines"):
        dropped = ("pages",)
    return {
        key: without_boxes(value) if isinstance(value, dict) else value
        for key, value in output.items()
        if key not in dropped
    }


def _all_have(entries: Any, key: str) -> bool:
    return isinstance(entries, list) and all(isinstance(each, dict) and key in each for each in entries)

"""A run's output as a batch's results give it: what the documents say, without where on the page."""

from typing import Any

from engine.core.values import JsonObject


def without_boxes(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(without_boxes, value))
    if not isinstance(value, dict):
        return value
    dropped = _keys_about_pages(value)
    return {key: without_boxes(each) for key, each in value.items() if key not in dropped}


def _keys_about_pages(result: JsonObject) -> tuple[str, ...]:
    """Knows the results of `extract` and `read_document` by shape, so that a flow's own `sources` stays."""
    sources = result.get("sources")
    if isinstance(sources, dict) and (sources or "confidence_by_field" in result):
        is_extracted = _all_have(list(sources.values()), "box")
        return ("sources", "confidence_by_field", "confidence_method") if is_extracted else ()
    return (
        ("pages",) if "text" in result and result.get("pages") and _all_have(result["pages"], "lines") else ()
    )


def _all_have(entries: Any, key: str) -> bool:
    return isinstance(entries, list) and all(isinstance(each, dict) and key in each for each in entries)

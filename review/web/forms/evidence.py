"""What an output says about its own fields: where each was found in a document, and how sure it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from engine.core.values import JsonObject, Path, dump
from engine.web.rendering.alignment import changed_items


def has_sources(output: JsonObject | None) -> bool:
    """Other tools may mean something else by `sources`, such as the citations of an answer."""
    sources = (output or {}).get("sources")
    if not isinstance(sources, dict):
        return False
    if not sources:
        return "confidence_by_field" in (output or {})
    return all(isinstance(each, dict) and each.keys() >= {"page", "box"} for each in sources.values())


def evidence_keys(output: JsonObject | None) -> tuple[str, ...]:
    """The keys that a page shows beside the fields that they describe, and not as fields."""
    return ("sources", "confidence_by_field") if has_sources(output) else ()


def unsure_fields(output: JsonObject, threshold: float) -> dict[str, float]:
    """The dotted paths whose `confidence_by_field` is under the threshold, the least sure first."""
    by_field = output.get("confidence_by_field")
    shares = by_field.items() if isinstance(by_field, dict) else ()
    low = [(name, share) for name, share in shares if _is_number(share) and 0 <= share < min(threshold, 1)]
    return dict(sorted(low, key=lambda each: each[1]))


@dataclass(frozen=True)
class Evidence:
    """Answers by a field's place in the edited value. A row keeps its evidence when it moves in its list."""

    unsure: dict[str, float]
    sources: JsonObject
    moved: dict[Path, int | None]
    """The proposal's index of each item of a list, or None if the reviewer added it."""

    @classmethod
    def of(cls, proposal: JsonObject | None, edited: JsonObject, unsure: dict[str, float]) -> Evidence:
        sources = proposal["sources"] if proposal and has_sources(proposal) else {}
        moved: dict[Path, int | None] = {}
        if sources or unsure:
            _note_moves(proposal, edited, (), moved)
        return cls(unsure, sources, moved)

    def confidence(self, path: Path) -> float | None:
        """The field's confidence, if it is low."""
        return self.unsure.get(self._name(path)) if path else None

    def source(self, path: Path) -> str:
        """The field's `{page, box}` as JSON. Empty if it has none that can be drawn."""
        source = self.sources.get(self._name(path)) if path else None
        if not source or type(source["page"]) is not int or source["page"] < 1:
            return ""
        box = source["box"]
        is_box = isinstance(box, list) and len(box) == 4 and all(map(_is_number, box))
        return dump({"page": source["page"], "box": box}) if is_box else ""

    def _name(self, path: Path) -> str:
        return ".".join(str(self.moved.get(path[: depth + 1], key)) for depth, key in enumerate(path))


def _note_moves(before: Any, after: Any, path: Path, moved: dict[Path, int | None]) -> None:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before.keys() & after.keys():
            _note_moves(before[key], after[key], (*path, key), moved)
    elif isinstance(before, list) and isinstance(after, list):
        pairs = list(changed_items(before, after))
        changed = {new: old for old, new in pairs}
        unchanged = iter(sorted(set(range(len(before))) - {old for old, _new in pairs}))
        for new, item in enumerate(after):
            old = moved[(*path, new)] = changed[new] if new in changed else next(unchanged)
            if old is not None:
                _note_moves(before[old], item, (*path, new), moved)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)

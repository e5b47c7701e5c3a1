"""Describes a candidate by its text, its place and the words around it.

Stored models hold weights by the names of features, so a name must keep its meaning.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from engine.extraction.amounts import describe_amounts
from engine.extraction.candidates import Candidate
from engine.extraction.layout import Layout, PlacedLine
from engine.extraction.text import key_of, shape_of, trigrams
from engine.extraction.values import Kind

Features = Iterator[tuple[str, float]]
_CONTEXT = 60  # Characters


class Describer:
    """Splits each candidate's features into parts, such as those of its start, that many candidates share."""

    def __init__(self, layout: Layout, kind: Kind, candidates: Sequence[Candidate]) -> None:
        self._layout, self._kind, self._candidates = layout, kind, candidates
        self._repeats = Counter(meaning_of(each) for each in candidates)
        heights = sorted(line.height for line in layout.lines)
        self._usual_height = heights[len(heights) // 2] if heights else 1.0

    def parts(self, candidate: Candidate) -> Iterator[tuple[Hashable, ...]]:
        """Each part is a function that gives its features, and that function's arguments."""
        lines, start, end = candidate.span
        yield self._start, lines[0], start
        yield self._end, lines[-1], end
        yield self._place, lines[0]
        text = candidate.text
        names = [f"lines {len(lines)}", f"repeats {_scale(self._repeats[meaning_of(candidate)])}"]
        names += [f"length {_scale(len(text), 2)}", f"shape {shape_of(text) if len(text) < 25 else ''}"]
        if candidate.known:
            names += ["known", "known exactly" if candidate.similarity == 1 else "mended"]
            names += [f"mended below {limit}" for limit in (0.92, 0.96) if candidate.similarity < limit]
        if self._kind is Kind.TEXT:
            whole = (start == 0, end == len(self._layout.lines[lines[-1]].text))
            names += [f"whole {whole}", f"digits {round(4 * sum(map(str.isdigit, text)) / len(text))}"]
            for index, (line, first, after) in zip(lines, self._layout.pieces(candidate.span), strict=True):
                yield from ((_word_inside, word) for word in line.text[first:after].split())
                if index != lines[0]:
                    yield self._step, lines[lines.index(index) - 1], index
        else:
            names.append(f"pattern {re.sub(r'[0-9]', '9', text)[-3:]}")
            if self._kind is Kind.NUMBER:
                names += self._amounts.get(candidate.span, ())
            yield self._labels_of_repeats, meaning_of(candidate)
        for name in names:
            yield _flag, name

    @cached_property
    def _amounts(self) -> dict[Any, list[str]]:
        return describe_amounts(self._candidates)

    def _start(self, index: int, start: int) -> Features:
        line = self._layout.lines[index]
        label = self._before(line, start)
        yield from _words("before", label)
        yield from _flags(f"just before {word}" for word in _split(label)[-1:])
        yield f"label {''.join(_split(label)[-3:])}", 1
        yield f"touches before {shape_of(line.text[max(0, start - 2) : start])}", 1
        yield f"first {shape_of(line.text[start : start + 3])}", 1
        yield from _flags(f"first word {word}" for word in _split(line.text[start : start + _CONTEXT])[:1])
        if not start:
            yield from _words("above", self._text(line.above), 0.7)

    def _end(self, index: int, end: int) -> Features:
        line = self._layout.lines[index]
        rest = f"{line.text[end : end + _CONTEXT]} {self._text(line.right)}"
        yield from _words("after", rest, 0.7)
        yield f"touches after {shape_of(line.text[end : end + 2])}", 1
        yield f"next {shape_of(rest.strip()[:12])[:3]}", 1
        yield f"last {shape_of(line.text[:end][-3:])}", 1
        yield from _flags(
            f"last word {word}" for word in _split(line.text[max(0, end - _CONTEXT) : end])[-1:]
        )
        if end == len(line.text) or self._kind is not Kind.TEXT:
            following = self._row_text(line.row + 1)
            yield from _words("next row", following, 0.7)
            yield f"next row begins {shape_of(following[:20])[:3]}", 1

    def _place(self, index: int) -> Features:
        line, lines = self._layout.lines[index], self._layout.lines
        left, top, right, _ = line.box
        yield f"page {line.page == lines[0].page} {line.page == lines[-1].page}", 1
        yield from _flags(f"row before {limit}" for limit in (1, 2, 3, 5, 8, 13, 21) if line.row < limit)
        yield from _flags(f"top {steps} {int(top * steps)}" for steps in (3, 7))
        yield from _flags((f"left {int(left * 5)}", f"right {int(right * 5)}"))
        yield f"alone {line.left is None} {line.right is None}", 1
        yield from _flags(f"taller {x}" for x in (0.8, 1.1, 1.4) if line.height > x * self._usual_height)
        yield from _flags(f"unclear {x}" for x in (0.8, 0.95) if line.confidence < x)
        previous = self._row_text(line.row - 1)
        yield from _words("previous row", previous, 0.5)
        yield f"previous row ends {shape_of(previous)[-3:]}", 1

    def _step(self, index: int, following: int) -> Features:
        one, other = self._layout.lines[index], self._layout.lines[following]
        gap = (other.box[1] - one.box[3]) / self._usual_height
        yield f"step {min(other.row - one.row, 2)} {one.below == following}", 1
        yield from _flags(f"gap over {limit}" for limit in (0.3, 0.8, 1.5) if gap > limit)
        yield f"goes on after {shape_of(one.text[-1])}", 1
        yield from _words("goes on to", other.text, 0.5)

    def _labels_of_repeats(self, meaning: Any) -> Features:
        """The words before every occurrence of a value: an amount may be both the total and what was paid."""
        yield from _words("before any", self._labels.get(meaning, ""), 0.7)

    @cached_property
    def _labels(self) -> dict[Any, str]:
        labels: dict[Any, str] = {}
        for each in self._candidates:
            label = self._before(self._layout.lines[each.span.lines[0]], each.span.start)
            labels[meaning_of(each)] = f"{labels.get(meaning_of(each), '')} {label}"[-5 * _CONTEXT :]
        return labels

    def _before(self, line: PlacedLine, start: int) -> str:
        text = line.text[max(0, start - _CONTEXT) : start]
        while line.left is not None and len(text) < _CONTEXT:
            line = self._layout.lines[line.left]
            text = f"{line.text[-_CONTEXT:]} {text}"
        return text

    def _text(self, index: int | None) -> str:
        return "" if index is None else self._layout.lines[index].text[:_CONTEXT]

    def _row_text(self, row: int) -> str:
        rows = self._layout.rows
        return " ".join(map(self._text, rows[row][:4])) if 0 <= row < len(rows) else ""


def meaning_of(candidate: Candidate) -> Any:
    """What candidates have in common if they are the same value."""
    return next(iter(candidate.readings.values()))


def _word_inside(word: str) -> Features:
    yield from _words("inside", word, 0.4)
    yield f"inside shape {shape_of(word)}", 0.4
    yield from ((f"inside digits {min(len(run), 9)}", 0.4) for run in re.findall(r"\d+", word))


def _flag(name: str) -> Features:
    yield name, 1


def _flags(names: Iterable[str]) -> Features:
    return ((name, 1) for name in names)


def _scale(count: int, steps: int = 1) -> int:
    return int(steps * math.log2(count))


def _split(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.casefold())


def _words(where: str, text: str, weight: float = 1.0) -> Features:
    """Words, and their trigrams, which survive a misread letter or a lost space."""
    words = _split(text)
    if not words:
        yield f"{where} nothing", weight
    for kind, terms in (("word", words), ("trigram", trigrams(key_of("".join(words))))):
        distinct = dict.fromkeys(terms)
        yield from ((f"{where} {kind} {term}", weight / len(distinct) ** 0.35) for term in distinct)

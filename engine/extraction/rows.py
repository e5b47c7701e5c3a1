"""Groups a page's lines into rows, after turning a page that was scanned on its side or upside down."""

from dataclasses import replace

from engine.documents.lines import Box, Line, Page


def upright_rows(page: Page) -> tuple[list[list[Line]], int]:
    """The rows, whose boxes are upright, and the quarter turns that made them so."""
    lines = [line for line in page.lines if line.text.strip()]
    turns = _turns(page, lines)
    rows: list[list[Line]] = []
    for line in (replace(line, box=turned(line.box, turns)) for line in lines):
        if rows and _continues(rows[-1][-1].box, line.box):
            rows[-1].append(line)
        else:
            rows.append([line])
    return rows, turns


def turned(box: Box, quarters: int) -> Box:
    left, top, right, bottom = box
    for _ in range(quarters % 4):
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return left, top, right, bottom


def overlap(one: Box, other: Box) -> float:
    """The width that two boxes share."""
    return min(one[2], other[2]) - max(one[0], other[0])


def _turns(page: Page, lines: list[Line]) -> int:
    """Upright lines are wider than tall, and their reading order runs down the page."""
    boxes = [line.box for line in lines]
    if len(boxes) < 3:
        return 0
    turns = int(sum((b[2] - b[0]) * page.width - (b[3] - b[1]) * page.height for b in boxes) < 0)
    first, last = turned(boxes[0], turns), turned(boxes[-1], turns)
    return turns + 2 * (last[3] < first[1])


def _continues(previous: Box, box: Box) -> bool:
    """Lines come in reading order, so one to the right at about the same height is in the same row."""
    narrower = min(previous[2] - previous[0], box[2] - box[0])
    beside = box[0] > previous[0] and overlap(previous, box) <= narrower / 2
    return beside and box[1] < previous[3] - 0.2 * (previous[3] - previous[1])

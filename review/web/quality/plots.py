"""The lines of a node's charts."""

from collections.abc import Sequence
from statistics import fmean

from django.utils.translation import gettext as _

from engine.web.charts import LineSeries, Point
from review.quality.bounds import RISK, upper_bound
from review.quality.draws import Draw

_MOST_BINS = 10
_SMALLEST_BIN = 20


def reliability(labelled: Sequence[Draw]) -> list[LineSeries]:
    """Agreement in bins of about equal size, each with an exact 95% interval. Ties share a bin."""
    scored = sorted((draw.confidence, bool(draw.agreed)) for draw in labelled if draw.confidence is not None)
    size = max(len(scored) // _MOST_BINS, _SMALLEST_BIN)
    bins: list[list[tuple[float, bool]]] = []
    for place, each in enumerate(scored):
        full = (
            bins and len(bins[-1]) >= size and each[0] != bins[-1][-1][0] and len(scored) - place >= size / 2
        )
        if full or not bins:
            bins.append([])
        bins[-1].append(each)
    points = []
    for members in bins:
        count, right = len(members), sum(agreed for __, agreed in members)
        band = 1 - upper_bound(count - right, count, RISK / 2), upper_bound(right, count, RISK / 2)
        points.append(Point(fmean(score for score, __ in members), right / count, band))
    diagonal = LineSeries(
        _("Agreement equal to confidence"), [Point(0, 0), Point(1, 1)], "neutral", dashed=True
    )
    # xgettext: no-python-format
    return [LineSeries(_("Agreement, with its 95% interval"), points), diagonal] if points else []


def load_against_error(curve: Sequence[Sequence[float]], size: int, target: float | None) -> list[LineSeries]:
    """Takes `Certificate.curve`."""
    rows = [(1 - passed / size, wrong / passed, bound) for __, passed, wrong, bound in reversed(curve)]
    # The bounds of a few top scores are so wide that they would flatten the rest.
    rows = [row for row in rows if row[0] <= 0.81] or rows
    if not rows:
        return []
    lines = [
        LineSeries(_("Error in the sample"), [Point(load, error) for load, error, __ in rows]),
        LineSeries(_("Upper bound"), [Point(load, bound) for load, __, bound in rows], "warn"),
    ]
    ends = [] if target is None else [Point(rows[0][0], target), Point(rows[-1][0], target)]
    return [*lines, LineSeries(_("Target"), ends, "neutral", dashed=True)] if ends else lines

"""The closed loop's plot, as SVG: review load above, true error below."""

import math

WIDTH, LEFT, RIGHT = 760, 56, 690
BLUE, GREY, RED, INK = "#2458c6", "#7b8494", "#b93226", "#1f2530"


class Panel:
    def __init__(self, top, height, items, most):
        self.top, self.height, self.items, self.most = top, height, items, most

    def x(self, items):
        return round(LEFT + (RIGHT - LEFT) * items / self.items, 1)

    def y(self, share):
        return round(self.top + self.height * (1 - share / self.most), 1)

    def axes(self, title, ticks):
        yield text(LEFT, self.top - 16, title, INK, 'font-weight="600" font-size="14"')
        for share in (self.most * tick / ticks for tick in range(ticks + 1)):
            yield f'<path d="M{LEFT} {self.y(share)}H{RIGHT}" stroke="#e2e5ea"/>'
            yield text(LEFT - 8, self.y(share) + 4, f"{share:.0%}", GREY, 'text-anchor="end"')
        for items in (round(self.items * tick / 4) for tick in range(5)):
            yield text(self.x(items), self.y(0) + 18, f"{items:,}", GREY, 'text-anchor="middle"')

    def steps(self, points, colour, more=""):
        """Each value holds until the next."""
        (first, share), *rest = points
        path = f"M{self.x(first)} {self.y(share)}" + "".join(f"H{self.x(x)}V{self.y(y)}" for x, y in rest)
        return f'<path d="{path}H{RIGHT}" fill="none" stroke="{colour}" stroke-width="2" {more}/>'

    def marks(self, points, decimals):
        for items, share in points:
            yield f'<circle cx="{self.x(items)}" cy="{self.y(share)}" r="4" fill="{BLUE}"/>'
            yield text(self.x(items) + 8, self.y(share) + 16, f"{share:.{decimals}%}", BLUE)


def text(x, y, words, colour, more=""):
    return f'<text x="{x}" y="{y}" fill="{colour}" {more}>{words}</text>'


def plot(features, loads, measures, target):
    """`loads` has (from, to, share reviewed) for each wave, and `measures` (items, passed, error)."""
    items = loads[-1][1]
    held = [(at, 1 - passed) for at, passed, _ in measures]
    errors = [(at, error) for at, _, error in measures if error is not None]
    percent = math.ceil(100 * max([target, *(error for _, error in errors)])) + 1
    load, wrong = Panel(44, 200, items, 1), Panel(316, 120, items, percent / 100)
    parts = [
        *load.axes(f"Review load, with {'TF-IDF' if features == 'tfidf' else features}", 4),
        load.steps([(start, share) for start, _, share in loads], GREY),
        load.steps(held, BLUE),
        *load.marks(held[1:], 1),
        text(LEFT + 10, load.y(0) - 26, "— items that went to a person, audits included", GREY),
        text(LEFT + 10, load.y(0) - 10, "— held-out rows under the published threshold", BLUE),
        *wrong.axes("True error among the held-out rows that pass", min(percent, 5)),
        wrong.steps([(0, target)], RED, 'stroke-dasharray="5 4"'),
        text(LEFT + 10, wrong.y(target) - 6, "target", RED),
        *([wrong.steps(errors, BLUE), *wrong.marks(errors, 2)] if errors else []),
        text((LEFT + RIGHT) / 2, 476, "Items so far", GREY, 'text-anchor="middle"'),
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} 490" role="img"'
            ' font-family="system-ui, sans-serif" font-size="12">',
            "<title>Review load and true error, as items arrive</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )

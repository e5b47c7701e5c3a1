"""Made-up invoices, as lines with boxes."""

import random
from datetime import date, timedelta

from engine.documents.lines import Document, Line, Page

SUPPLIERS = [
    ("Northern Paper Mills Ltd", "14 Harbour Road", "Leeds LS1 4AB"),
    ("Blue Valley Tools Ltd", "220 Station Street", "York YO1 7HH"),
    ("Orchard Office Supplies", "3 Mill Lane", "Bath BA1 1LZ"),
]
GOODS = ["Paper", "Staples", "Toner", "Folders", "Envelopes", "Labels"]


def document(*pages, confidence=1.0):
    """Each page is a list of rows. A row is a text, or a tuple of texts, which stand in two columns."""

    def lines(rows):
        for number, row in enumerate(rows):
            top = (1 + number) / 40
            for left, text in zip((0.05, 0.55), (row,) if isinstance(row, str) else row, strict=False):
                box = (left, top, min(1, left + len(text) / 100), top + 0.02)
                yield Line(text=text, box=box, confidence=confidence)

    numbered = enumerate(pages, 1)
    return Document(
        pages=tuple(Page(number=n, width=600, height=800, lines=tuple(lines(p))) for n, p in numbered)
    )


def invoice(
    seed, *, order=True, pages=1, dates="%d/%m/%Y", day=None, marks=",.", supplier=None, confidence=1.0
):
    """An invoice and its labels."""
    rng = random.Random(seed)
    name, street, town = supplier or SUPPLIERS[seed % len(SUPPLIERS)]
    day = day or date(2025, rng.randint(1, 12), rng.randint(13, 28))
    number, reference = f"INV-{rng.randint(1000, 9999)}", f"PO-{rng.randint(1000, 9999)}"
    prices = [[rng.randint(100, 90_000) for _ in range(rng.randint(2, 6))] for _ in range(pages)]
    net = sum(map(sum, prices))

    def money(cents):
        return f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))

    body = [[(rng.choice(GOODS), money(price)) for price in page] for page in prices]
    body[0][:0] = [
        name,
        (street, f"Invoice no: {number}"),
        (town, f"Date: {day:{dates}}"),
        (f"Tel: 0113 {rng.randint(100_000, 999_999)}", f"Due: {day + timedelta(30):{dates}}"),
        *([f"Your order: {reference}"] if order else []),
        ("Item", "Price"),
    ]
    body[-1] += [
        ("Subtotal", money(net)),
        ("Tax", money(net // 5)),
        ("Total", money(net + net // 5)),
        "Thank you",
    ]
    labels = {
        "supplier": name,
        "address": f"{street} {town}",
        "number": number,
        "order": reference if order else None,
        "date": day.isoformat(),
        "total": (net + net // 5) / 100,
    }
    return document(*body, confidence=confidence), labels

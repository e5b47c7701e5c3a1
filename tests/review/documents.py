"""A document, and a proposal that points into it, for tests of the task page."""

from tests.support.documents import HEIGHT, LETTERS, WIDTH, placed, text_pdf

PAGES = [
    ["MAPLE BAKERY LTD", "12 Mill Road", "Easton 4410", "Date: 03/04/2025", "Due 31/02/2025",
     ("Rye", "4.50"), ("Tea", "8.00")],
    ["Paid in EUR", "SUBTOTAL 12.50", "TOTAL RM 1,234.50"],
]  # fmt: skip
ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "amount": {"type": "number"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "company": {"type": "string"},
        "address": {"type": "string"},
        "date": {"type": "string", "format": "date"},
        "total": {"type": "number"},
        "currency": {"enum": ["USD", "EUR"]},
        "items": {"type": "array", "items": ITEM},
        "confidence": {"readOnly": True},
    },
}


def source(text):
    """Where the text begins in `PAGES`, and about where it ends."""
    for page, rows in enumerate(PAGES, 1):
        for found, x, y in placed(rows):
            if found == text:
                box = [x / WIDTH, (y - LETTERS) / HEIGHT, (x + 8 * len(text)) / WIDTH, (y + 3) / HEIGHT]
                return {"page": page, "box": box}
    raise LookupError(text)


PROPOSAL = {
    "company": "MAPLE BAKERY LTD",
    "address": "Mill",
    "date": "2025-01-01",
    "total": 12.5,
    "currency": "USD",
    "items": [{"name": "Rye", "amount": 4.5}, {"name": "Tea", "amount": 8.0}],
    "confidence": 0.31,
    "confidence_by_field": {"company": 0.99, "date": 0.7, "total": 0.31, "items.1.amount": 0.55},
    "sources": {
        "company": source("MAPLE BAKERY LTD"),
        "total": source("SUBTOTAL 12.50"),
        "items.0.amount": source("4.50"),
        "items.1.amount": source("8.00"),
    },
}
GONE = {
    "attachment": "00000000-0000-4000-8000-000000000000",
    "name": "a.pdf",
    "type": "application/pdf",
    "size": 9,
}


def attach(api, data=None, name="invoice.pdf"):
    answer = api.post("/attachments", files={"file": (name, text_pdf(*PAGES) if data is None else data)})
    assert answer.status_code == 201, answer.text
    return answer.json()

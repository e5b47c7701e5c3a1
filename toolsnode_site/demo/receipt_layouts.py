"""Made-up purchases from made-up shops, and four ways to print one."""

import random
from dataclasses import dataclass
from datetime import date, timedelta

from toolsnode_site.demo.drawing import Sheet

_NAMES = [
    "Lantern",
    "Blue Heron",
    "Copper Kettle",
    "Quarry Lane",
    "Windmill",
    "Larkspur",
    "Tidepool",
    "Juniper",
]
_TRADES = {
    "Bakery": ["Rye loaf", "Almond tart", "Scones", "Filter coffee", "Seed rolls"],
    "Hardware": ["Wood screws", "Masking tape", "Paint roller", "Door hinge", "Work gloves"],
    "Stationers": ["Copy paper", "Ring binder", "Ink refill", "Envelopes", "Desk diary"],
    "Grocers": ["Green tea", "Olive oil", "Apples", "Oat milk", "Brown rice"],
    "Cycles": ["Inner tube", "Brake pads", "Chain oil", "Rear light", "Bar tape"],
}
_STREETS = ["Mill Road", "Harbour Street", "Orchard Way", "Canal Walk", "Market Row"]
_TOWNS = ["Exampleton", "Sampleford", "Mockbridge"]


@dataclass(frozen=True, kw_only=True)
class Purchase:
    shop: str
    address: str
    day: date
    number: int
    items: list[tuple[str, float]]

    @classmethod
    def made_up(cls, chance: random.Random) -> "Purchase":
        trade = chance.choice(list(_TRADES))
        goods = chance.sample(_TRADES[trade], chance.randint(2, 5))
        return cls(
            shop=f"{chance.choice(_NAMES)} {trade}",
            address=f"{chance.randint(2, 98)} {chance.choice(_STREETS)}, {chance.choice(_TOWNS)}",
            day=date(2025, 1, 1) + timedelta(chance.randrange(360)),
            number=chance.randint(10_000, 99_999),
            items=[(name, chance.randint(30, 380) / 20) for name in goods],
        )

    @property
    def net(self) -> float:
        return sum(price for _, price in self.items)

    @property
    def total(self) -> float:
        return round(self.net * 1.2, 2)

    def list_on(self, sheet: Sheet, *, dashed: bool = False) -> None:
        sheet.rule(dashed=dashed)
        for name, price in self.items:
            sheet.line(name, f"{price:.2f}")
        sheet.rule(dashed=dashed)


def till_roll(purchase: Purchase) -> Sheet:
    sheet, cash = Sheet(250, "Courier", "Courier-Bold"), (purchase.total // 10 + 1) * 10
    sheet.line(purchase.shop, size=13, bold=True, centre=True)
    sheet.line(purchase.address, size=9, centre=True)
    sheet.line(f"{purchase.day:%Y-%m-%d}  No. {purchase.number}", size=9, centre=True)
    purchase.list_on(sheet, dashed=True)
    sheet.line("SUBTOTAL", f"{purchase.net:.2f}")
    sheet.line("TAX 20%", f"{purchase.total - purchase.net:.2f}")
    sheet.line("TOTAL", f"{purchase.total:.2f}", size=12, bold=True)
    sheet.line("CASH", f"{cash:.2f}")
    sheet.line("CHANGE", f"{cash - purchase.total:.2f}")
    sheet.rule(dashed=True)
    sheet.line("Thank you for your visit", size=9, centre=True)
    return sheet


def invoice(purchase: Purchase) -> Sheet:
    sheet = Sheet(380, "Helvetica", "Helvetica-Bold")
    sheet.line(purchase.shop, size=18, bold=True)
    sheet.line(purchase.address)
    sheet.rule()
    sheet.line(f"Invoice {purchase.number}", bold=True)
    sheet.line(f"Date: {purchase.day:%d %b %Y}")
    sheet.line(f"Pay by: {purchase.day + timedelta(30):%d %b %Y}")
    purchase.list_on(sheet)
    sheet.line("Net", f"{purchase.net:.2f}")
    sheet.line("Tax", f"{purchase.total - purchase.net:.2f}")
    sheet.line("Total due", f"{purchase.total:.2f}", size=13, bold=True)
    return sheet


def card_slip(purchase: Purchase) -> Sheet:
    sheet = Sheet(280, "Times-Roman", "Times-Bold")
    sheet.line("Sales receipt", size=9)
    sheet.line(purchase.shop, size=16, bold=True)
    sheet.line(purchase.address)
    purchase.list_on(sheet)
    sheet.line("Tax at 20%", f"{purchase.total - purchase.net:.2f}")
    sheet.line("Total", f"{purchase.total:.2f}", size=12, bold=True)
    sheet.rule()
    sheet.line(f"Paid by card on {purchase.day:%d %B %Y}")
    sheet.line(f"Reference {purchase.number}")
    return sheet


def order_note(purchase: Purchase) -> Sheet:
    """It has two dates, and its total is worded and placed as in no other layout."""
    sheet, deposit = Sheet(340, "Helvetica", "Helvetica-Bold"), purchase.total // 2
    sheet.line(purchase.shop, size=15, bold=True)
    sheet.line(purchase.address)
    sheet.line(f"Ordered {purchase.day:%d %b %Y}")
    purchase.list_on(sheet)
    sheet.line("Total with tax", f"{purchase.total:.2f}")
    sheet.line("Deposit", f"{deposit:.2f}")
    sheet.line("Balance", f"{purchase.total - deposit:.2f}")
    sheet.rule()
    sheet.line(f"Collected {purchase.day + timedelta(6):%d %b %Y}")
    return sheet

"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, $7.25 and 1,50 €."""

import math
import re
import unicodedata
from decimal import Decimal

_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=\D?\d)(\d*|[1-9]\d{{0,2}}(?P<group>[{group} '])(\d{{2,3}}(?P=group))*\d{{3}})"
        rf"([{mark}]\d*)?([eE][+-]?\d{{1,3}})?"
    )
    for mark, group in ((".", ","), (",", "."))
}
_LONGEST = 200
# Codes are listed, since any three letters could also be a unit or a multiple, as in 5 MIO.
_CURRENCY = re.compile(
    r"[A-Z]{0,3}[$£¥]|[€₹₽₩₪₫₺₴₦₱฿元円]|zł|Kč|Ft|kr\.?|Fr\.|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|TWD"
    r"|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|RUB|UAH|BRL|MXN|ZAR|AED|SAR|ILS|THB|IDR|MYR|PHP|VND"
)


def split_currency(text: str) -> tuple[str, str]:
    """The number, and the currency before or after it, if any. Accounts write -$5 as ($5)."""
    if text[:1].isdigit() and text[-1].isdigit():
        return text, ""
    if len(text) > _LONGEST or not (found := _CURRENCY.search(text := unicodedata.normalize("NFKC", text))):
        return text, ""
    before, after = text[: found.start()].strip(), text[found.end() :].strip()
    if re.search(r"\d", before) and re.search(r"\d", after):
        return text, ""
    return re.sub(r"^\((.*)\)$", r"-\1", before + after), found[0]


def number_readings(text: str) -> dict[str, int | float]:
    """What the text means under each decimal mark that makes it a number."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-").replace("\u2019", "'")
    readings: dict[str, int | float] = {}
    for mark, form in _FORMS.items():
        if len(text) <= _LONGEST and (match := form.fullmatch(text)):
            plain = text.replace(match["group"] or " ", "").replace(mark, ".")
            exact = Decimal(plain)
            if math.isfinite(float(exact)):
                readings[mark] = int(exact) if exact == int(exact) else float(exact)
    return readings

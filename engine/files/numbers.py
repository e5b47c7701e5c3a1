"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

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

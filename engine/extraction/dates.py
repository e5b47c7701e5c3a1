"""Finds dates in text, with each order of day, month and year that could be meant."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from engine.extraction.text import key_of, narrow

Readings = dict[str, date]
"""What a date means in each order that fits it: `dmy`, `mdy` or `ymd`. If there is no doubt, `plain`."""

# English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTHS = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTH_OF = {
    name[:length]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in (3, 4, len(name))
}
_DAY = r"(\d\d?)(?:st|nd|rd|th|er)?"
_NAME = r"([^\W\d_]{3,10})"
_GAP = r"(?: de |[ ,./-]{0,3})"
_END = r"(?=\d\d?:\d\d|\d\d\D\d\d:|\D|$)"  # OCR often drops the space between a date and a time.
_YEAR = rf"((?:19|20)\d\d|\d\d){_END}"
_MARK = r" ?[./-] ?"
_FORMS = [
    (re.compile(rf"(?<!\d)(?=({pattern}))", re.IGNORECASE), orders)
    for pattern, orders in (
        (rf"(\d{{4}}){_MARK}(\d\d?){_MARK}(\d\d?){_END}", {"plain": "ymd"}),
        (r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]?", {"plain": "ymd"}),
        (rf"(\d\d?){_MARK}(\d\d?){_MARK}{_YEAR}", {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}),
        (rf"{_DAY}(?: of |{_GAP}){_NAME}{_GAP}{_YEAR}", {"plain": "dmy"}),
        (rf"(?<![^\W\d_]){_NAME}{_GAP}{_DAY}[ ,./-]{{1,3}}{_YEAR}", {"plain": "mdy"}),
        (r"((?:19|20)\d\d)(\d\d)(\d\d)(?!\d)", {"plain": "ymd"}),
        (r"(\d\d)(\d\d)((?:19|20)\d\d)(?!\d)", {"dmy": "dmy", "mdy": "mdy"}),
    )
]


def find_dates(text: str) -> Iterator[tuple[int, int, Readings]]:
    """The start, end and readings of each date."""
    for form, orders in _FORMS:
        for match in form.finditer(narrow(text)):
            readings = {}
            for name, order in orders.items():
                with suppress(ValueError):
                    readings[name] = _date(**dict(zip(order, match.groups()[1:], strict=True)))
            if readings:
                yield *match.span(1), readings


def read_date(text: str) -> Readings:
    """The readings of `text`, if it is one date and nothing else."""
    whole = key_of(text)
    return next((found for start, end, found in find_dates(text) if key_of(text[start:end]) == whole), {})


def _date(d: str, m: str, y: str) -> date:
    if len(y) < 2:
        raise ValueError("A year has at least two digits.")
    century = 0 if len(y) == 4 else 1900 if int(y) >= 69 else 2000  # As in POSIX's strptime.
    return date(century + int(y), int(m) if m.isdecimal() else _MONTH_OF.get(key_of(m), 0), int(d))

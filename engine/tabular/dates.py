"""Dates as people write them: 2024-03-01, 1.3.2024, 3/1/2024, 1 March 2024 and 2024年3月1日."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time

_TIME = re.compile(r"[T\s,]+(\d\d?:\d\d[\d:.]*)\s*([AP]M)?\s*(Z|UTC|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
_LONGEST = 60


def date_readings(text: str) -> dict[str, datetime]:
    """What the text means under each order of day and month that makes it a date. Years have four digits."""
    text = unicodedata.normalize("NFKC", text).strip()
    if len(text) > _LONGEST:
        return {}
    with suppress(ValueError):
        return dict.fromkeys(_ORDERS, datetime.fromisoformat(text))
    clock = _TIME.search(text)
    day = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text[: clock.start()] if clock else text)
    words = " ".join(re.findall(r"[^\s,./年月日-]+", day))
    readings = {}
    for order, numeric in _ORDERS.items():
        for form in (*_YEAR_FIRST, numeric, *_NAMED):
            with suppress(ValueError):
                readings[order] = _at(datetime.strptime(words, form).date(), clock)
                break
    return readings


def _at(day: date, clock: re.Match[str] | None) -> datetime:
    if clock is None:
        return datetime.combine(day, time())
    digits, half, zone = (part.upper() for part in clock.groups(""))
    hour, rest = digits.split(":", 1)
    hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    return datetime.combine(day, time.fromisoformat(f"{hours:02}:{rest}{zone.replace('UTC', 'Z')}"))

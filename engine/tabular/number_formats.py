"""The text that a spreadsheet shows for a number, by its format: `00000`, `#,##0.00`, `0%` or `"No. "000`."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|.', re.IGNORECASE | re.DOTALL)
_DIGITS = ("0", "#", "?")
_UNSUPPORTED = re.compile(r"[eE/@]|\[[<>=].*|general", re.IGNORECASE)
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown_number(value: float, format: str) -> str:
    """A fraction, an exponent or a condition in the format gives the plain number."""
    sections = _sections(format)
    place = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens = sections[place]
    digits = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not digits or any(_UNSUPPORTED.fullmatch(token) for token in (*sections[0], *tokens)):
        return str(value)
    point = tokens.index(".") if "." in tokens[: digits[-1]] else digits[-1] + 1
    before, after = tokens[:point], tokens[point + 1 :] if point <= digits[-1] else tokens[point:]
    decimals = [token for token in after if token in _DIGITS]
    thousands = len(re.match(",*", "".join(tokens[digits[-1] + 1 :]))[0])  # type: ignore[index]
    exact = abs(Decimal(str(value))).scaleb(2 * tokens.count("%") - 3 * thousands)
    whole, _, part = f"{exact.quantize(Decimal(1).scaleb(-len(decimals)), context=_ROUNDING):f}".partition(
        "."
    )
    whole = whole.lstrip("0").rjust(before.count("0"), "0")
    part = part.rstrip("0").ljust(decimals.count("0"), "0")
    if whole and "," in before[digits[0] :]:
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
    text = ""
    for index in reversed(range(len(before))):
        if before[index] in _DIGITS:  # The first placeholder takes all the digits that are left.
            cut = 0 if index == digits[0] else -1
            text, whole = whole[cut:] + text, whole[:cut]
        else:
            text = _literal(before[index]) + text
    text += whole + (f".{part}" if part else "") + "".join(_literal(each) for each in after)
    return ("-" if value < 0 and not place else "") + text.strip()


def pads_with_zeros(format: str) -> bool:
    """Whether it is the format of a code, such as a postcode, rather than of a quantity."""
    tokens = _sections(format)[0]
    return tokens.count("0") > 1 and not {".", ",", "%", "E", "e"} & set(tokens)


@lru_cache(256)
def _sections(format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(format[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token in (*_DIGITS, ",") or token[0] in "_*":
        return ""
    if token[0] == "[":  # A colour, or a currency with its locale: [$€-407].
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return token[1:-1] if token[0] == '"' else token[-1]

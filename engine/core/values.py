"""Values as JSON text, the form in which they are stored and passed between steps."""

import hashlib
import json
import math
from _json import encode_basestring, make_encoder
from collections.abc import Iterator
from typing import Any

from engine.core.errors import Fault, InvalidInput, Rule, TooLarge
from engine.core.limits import LIMITS

JsonObject = dict[str, Any]
Path = tuple[str | int, ...]

_refuse_type = json.JSONEncoder().default
_decoder = json.JSONDecoder()
_sorted = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_TYPE_NAMES = {
    dict: "an object",
    list: "a list",
    str: "text",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    type(None): "null",
}


def dump(value: object) -> str:
    """JSON text for a value that is known to be valid. For any other, use `encode`."""
    # This is `json.dumps` with ensure_ascii and allow_nan off, and no spaces, but without the layers of
    # Python around its encoder, which take longer than encoding a small value.
    encoder = make_encoder({}, _refuse_type, encode_basestring, None, ":", ",", False, False, False)
    return "".join(encoder(value, 0))


def load(text: str) -> Any:
    """The value of JSON text."""
    # `decode` also looks for spaces at both ends, which takes longer than parsing a small object.
    if text[:1] == "{" and text[-1] == "}":
        value, end = _decoder.raw_decode(text)
        if end == len(text):
            return value
    return _decoder.decode(text)


def encode(value: object, *path: str | int) -> str:
    """JSON text that both databases keep exactly, or `InvalidInput` with the place of the fault."""
    try:
        text = dump(value)
        size = len(text) if text.isascii() else len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(next(_faults(value, path, 1), Fault(path, str(error)))) from None
    if size > LIMITS.max_value_bytes:
        check_size(size, *path)
    deepest = LIMITS.max_nesting
    if size > 2 * deepest and text.count("{") + text.count("[") > deepest and _too_deep(value):
        raise InvalidInput(next(_faults(value, path, 1)))
    return text


def check_size(size: int, *path: str | int) -> None:
    if size > LIMITS.max_value_bytes:
        message = f"It has {size:,} bytes, over {LIMITS.describe('max_value_bytes')}."
        raise TooLarge(Fault(path, message, rule=Rule("max_value_bytes", LIMITS.max_value_bytes)))


def encode_object(value: object, *path: str | int) -> str:
    """Like `encode`, for inputs and outputs, which must be JSON objects."""
    if not isinstance(value, dict):
        raise InvalidInput(Fault(path, f"It must be an object, not {type_name(value)}."))
    return encode(value, *path)


def join_items(texts: list[str]) -> str | None:
    """`{"items": [...]}` from its items' JSON texts, without parsing them. None if it may be too deep."""
    if any(text.count("{") + text.count("[") + 2 > LIMITS.max_nesting for text in texts):
        return None
    joined = f'{{"items":[{",".join(texts)}]}}'
    check_size(len(joined) if joined.isascii() else len(joined.encode()), "output")
    return joined


def load_optional(text: str | None) -> Any:
    return None if text is None else load(text)


def digest(value: object) -> str:
    """A fingerprint that ignores the order of keys, but tells 1, 1.0, "1" and true apart."""
    return hashlib.blake2b(_sorted(value).encode(), digest_size=16).hexdigest()


def type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), f"a Python {type(value).__name__}")


def _too_deep(value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(LIMITS.max_nesting + 1):
        containers = [each for each in level if isinstance(each, dict | list | tuple)]
        if not containers:
            return False
        level = [v for each in containers for v in (each.values() if isinstance(each, dict) else each)]
    return True


def _faults(value: object, path: Path, depth: int) -> Iterator[Fault]:
    if isinstance(value, dict | list | tuple):
        if depth > LIMITS.max_nesting:
            message = f"It is nested deeper than {LIMITS.describe('max_nesting')}."
            yield Fault(path, message, rule=Rule("max_nesting", LIMITS.max_nesting))
            return
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            place = (*path, key if isinstance(key, str | int) else repr(key))
            yield from _faults(key, place, depth)
            yield from _faults(child, place, depth + 1)
    elif isinstance(value, float):
        if not math.isfinite(value):
            yield Fault(path, f"{json.dumps(value)} is not a JSON number.", rule=Rule("type", ["number"]))
    elif isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            yield Fault(path, "The text has a lone surrogate, which is not valid Unicode.")
    elif value is not None and not isinstance(value, int):
        yield Fault(path, f"JSON cannot hold {type_name(value)}.")

"""Jinja, held to JSON data and to bounded work."""

from collections.abc import Iterable
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engine.core.errors import unknown
from engine.core.limits import LIMITS
from engine.core.values import dump, type_name

_DATA = (dict, list, str, int, float, type(None))
_MOST_BITS = 10_000


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def __init__(self) -> None:
        # Prompts may well hold "{#", so comments get a delimiter that text does not.
        super().__init__(
            undefined=StrictUndefined,
            keep_trailing_newline=True,
            finalize=as_text,
            comment_start_string="{#\0",
        )
        self.builtins = {"range": self.globals["range"], "null": None}
        self.globals.clear()
        self.filters["default"] = self.filters["d"] = _default
        self.filters["tojson"] = lambda value: dump(plain(value))
        del self.filters["random"]  # A step's input must be the same each time that it is worked out.

    def getitem(self, obj: Any, argument: Any) -> Any:
        """On data, only ever a key or an index."""
        if not isinstance(obj, _DATA):
            return super().getitem(obj, argument)
        try:
            return obj[argument]  # type: ignore[index]
        except (TypeError, LookupError):
            return self.undefined(hint=no_such_field(obj, argument))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MOST_BITS and abs(left) > 1:
                raise SecurityError(f"The result of {operator} would be too large a number.")
        elif operator == "*":
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            sized = isinstance(repeated, str | list | tuple) and isinstance(count, int)
            if sized and len(as_text(repeated)) * count > LIMITS.max_value_bytes:
                raise SecurityError(f"The result of * would be over {LIMITS.describe('max_value_bytes')}.")
        return super().call_binop(context, operator, left, right)


def no_such_field(holder: Any, key: object) -> str:
    if isinstance(holder, dict):
        return unknown("field", str(key), holder)
    if isinstance(holder, list) and isinstance(key, int):
        return f"There is no item {key} in a list of {len(holder)}."
    return f"There is no field '{key}' in {type_name(holder)}."


def plain(value: Any) -> Any:
    """What an expression gave, as JSON data. A field that was not there raises its error now."""
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if type(value) is Undefined:  # An `if` with no `else`. A missing field is strict, and raises below.
        return None
    if isinstance(value, Undefined | str):
        return str(value)
    if isinstance(value, dict):
        return {key: plain(child) for key, child in value.items()}
    if isinstance(value, Iterable):
        return [plain(child) for child in value]
    return value


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return str(value) if isinstance(value, Undefined) else dump(plain(value))


def _default(value: Any, default: Any = "", boolean: bool = False) -> Any:
    """Like Jinja's, but also for null, which is what an absent dependency reads as."""
    return default if value is None or isinstance(value, Undefined) or (boolean and not value) else value


SANDBOX = Sandbox()

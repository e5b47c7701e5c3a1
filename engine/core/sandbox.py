"""Jinja, held to JSON data and to bounded work."""

from collections.abc import Iterable
from typing import Any

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engine.core import bounds
from engine.core.errors import unknown
from engine.core.values import dump, type_name

_DATA = (dict, list, str, int, float, type(None))


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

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
        self.filters["_paced"] = pass_context(lambda context, items: bounds.paced(items))  # Never folded.
        for name in ("batch", "center", "format", "indent", "replace", "slice"):
            self.filters[name] = bounds.bounded_filter(name, self.filters[name])
        del self.filters["random"]  # A step's input must be the same each time that it is worked out.

    def getitem(self, obj: Any, argument: Any) -> Any:
        """On data, only ever a key or an index."""
        if not isinstance(obj, _DATA):
            return super().getitem(obj, argument)
        try:
            return obj[argument]  # type: ignore[index]
        except (TypeError, LookupError):
            return self.undefined(hint=no_such_field(obj, argument))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        bounds.check_clock()
        method = getattr(function, "__wrapped__", function)  # The sandbox wraps `format`.
        if isinstance(subject := getattr(method, "__self__", None), str):
            bounds.check_call(method.__name__, subject, args)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            if isinstance(left, str):
                bounds.check_call("%", left, ())
        elif isinstance(left, int) and isinstance(right, int):
            bounds.check_arithmetic(operator, left, right)
        elif operator == "*":
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            if isinstance(repeated, str | list | tuple) and isinstance(count, int):
                bounds.check_size(len(as_text(repeated)) * count)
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


def shown(value: Any) -> str:
    """A value for an error message: as JSON, and cut short."""
    text = dump(plain(value))
    return text if len(text) <= 60 else f"{text[:60]}…"


def _default(value: Any, default: Any = "", boolean: bool = False) -> Any:
    """Like Jinja's, but also for null, which is what an absent dependency reads as."""
    return default if value is None or isinstance(value, Undefined) or (boolean and not value) else value


SANDBOX = Sandbox()

"""A Jinja environment that is limited to JSON data and to bounded work."""

from typing import Any

from jinja2 import StrictUndefined, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engine.core.errors import unknown
from engine.core.expressions import arithmetic, bounds, comparisons, filters
from engine.core.expressions.formatting import JsonFormatter, percent_format
from engine.core.expressions.values import as_text, present
from engine.core.values import type_name

_DATA = (dict, list, str, int, float, type(None))


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(arithmetic.OPERATORS)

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
        self.tests.update(filters.tests())
        # Jinja has no hook for loops, comparisons or conditions, so they are rewritten to call these.
        self.filters = filters.filters() | {
            # `pass_context` keeps Jinja from evaluating the call at compile time.
            "_time_limited": pass_context(lambda context, items: bounds.time_limited(items)),
            "_compare": comparisons.compare,
            "_condition": comparisons.as_condition,
            "_not_text": comparisons.not_text,
        }

    def getitem(self, obj: Any, argument: Any) -> Any:
        """On data, only ever a key or an index."""
        bounds.check_clock()
        if not isinstance(obj, _DATA):
            return super().getitem(obj, argument)
        try:
            return obj[present(argument)]  # type: ignore[index]
        except (TypeError, LookupError):
            if isinstance(obj, dict) and not isinstance(argument, str):
                comparisons.is_in(argument, obj)  # 1 for the key "1" raises, or `default` would hide it.
            return self.undefined(hint=no_such_field(obj, argument))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        bounds.check_clock()
        method = getattr(function, "__wrapped__", function)  # The sandbox wraps `format`.
        subject = getattr(method, "__self__", None)
        if isinstance(subject, str):
            bounds.check_call(method.__name__, subject, (*args, *kwargs.values()))
            if method.__name__ == "format":
                return JsonFormatter(self).vformat(subject, args, kwargs)
            if method.__name__ == "format_map":
                return JsonFormatter(self).vformat(subject, (), *args)
        elif isinstance(subject, dict | list) and method.__name__ in ("get", "count") and args:
            comparisons.is_in(args[0], subject)  # Raises where `in` would, rather than finding nothing.
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        bounds.check_clock()
        if operator == "%" and isinstance(left, str) and not comparisons.is_numeral(left):
            return percent_format(left, right)
        return arithmetic.calculate(operator, left, right)


def no_such_field(holder: Any, key: object) -> str:
    if isinstance(holder, dict):
        return unknown("field", str(key), map(str, holder))
    if isinstance(holder, list) and isinstance(key, int):
        return f"There is no item {key} in a list of {len(holder)}."
    return f"There is no field '{key}' in {type_name(holder)}."


SANDBOX = Sandbox()

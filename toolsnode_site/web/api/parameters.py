"""A query parameter that a route would ignore is refused: a misspelt filter must not list everything."""

from collections.abc import Callable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

from django.http import HttpRequest
from ninja.signature import ViewSignature

from engine.core.errors import Fault, InvalidInput, printable, unknown

_MOST_FAULTS = 10


def refuse_unknown_parameters(view: Callable[..., Any]) -> Callable[..., Any]:
    # Given no path, Ninja takes the path's parameters for query parameters too. `check` leaves them out.
    models: list[Any] = ViewSignature("", view).models
    query = next((model for model in models if model.__ninja_param_source__ == "query"), None)
    declared = list(getattr(query, "__ninja_flatten_map__", ()))
    repeatable = getattr(query, "__ninja_collection_fields__", ())

    def check(request: HttpRequest) -> None:
        in_path = request.resolver_match.kwargs if request.resolver_match else {}
        known = [name for name in declared if name not in in_path]
        faults = []
        for name, values in request.GET.lists():
            if name not in known:
                shown = printable(name[:100])
                why = unknown("parameter", shown, known) if known else "This route takes no parameters."
                faults.append(Fault((shown,), why))
            elif len(values) > 1 and name not in repeatable:
                faults.append(Fault((name,), f"It is given {len(values)} times. Give it once."))
            if len(faults) == _MOST_FAULTS:
                break
        if faults:
            raise InvalidInput(*faults)

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        check(request)
        return view(request, **arguments)

    @wraps(view)
    async def checked_async(request: HttpRequest, **arguments: Any) -> Any:
        check(request)
        return await view(request, **arguments)

    return checked_async if iscoroutinefunction(view) else checked

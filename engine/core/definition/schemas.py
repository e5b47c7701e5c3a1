"""JSON Schema 2020-12: checking values, filling in defaults, and coercing input where nothing is lost."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

import jsonschema_rs

from engine.core.definition.schema_defaults import DefaultFiller
from engine.core.definition.schema_formats import (
    FORMATS,
    REFERENCE_KEYWORD,
    ReferenceCheck,
    with_reference_checks,
)
from engine.core.definition.schema_parts import Part, head_length, is_large, parts_of
from engine.core.errors import Fault, InvalidInput, Rule, TooLarge
from engine.core.values import JsonObject, Path, dump, load

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?")
_MOST_FAULTS = 50
_LONGEST_MESSAGE = 300
_SMALL_PATTERNS = jsonschema_rs.FancyRegexOptions(size_limit=2_000_000, backtrack_limit=100_000)


class Schema:
    """A compiled schema. It never fetches a `$ref` from a file or the network."""

    def __init__(
        self, source: JsonObject, *path: str | int, defaults: bool = True, small_patterns: bool = False
    ) -> None:
        """`small_patterns` bounds the work of each `pattern`, for a schema that no admin wrote."""
        self.source = source
        text = repr(source)
        self._has_defaults = defaults and "'default'" in text  # Spares most inputs a walk.
        try:
            self._validator = jsonschema_rs.Draft202012Validator(
                with_reference_checks(source) if "'attachment'" in text else source,
                offline=True,
                validate_formats=True,
                formats=FORMATS,
                pattern_options=_SMALL_PATTERNS if small_patterns else None,
                keywords={REFERENCE_KEYWORD: ReferenceCheck},
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = (*path, *getattr(error, "instance_path", ()))
            message = getattr(error, "message", str(error))
            raise InvalidInput(Fault(place, f"Not a valid JSON Schema: {message}")) from None

    def faults(self, value: Any, *path: str | int) -> list[Fault]:
        """What is wrong with a JSON value, each at the field that it concerns."""
        if self._validator.is_valid(value):
            return []
        if is_large(value):
            found = (each for part in self._parts(value) for each in self._errors_in(part))
            if len(first := list(islice(found, _MOST_FAULTS))) == _MOST_FAULTS:
                return [_fault(error, (*path, *place)) for place, error in first]
        errors = islice(self._validator.iter_errors(value), _MOST_FAULTS)
        return [_fault(error, (*path, *error.instance_path)) for error in errors]

    def check(self, value: Any, *path: str | int) -> None:
        if faults := self.faults(value, *path):
            raise InvalidInput(*faults)

    def with_defaults(self, value: JsonObject, *path: str | int) -> JsonObject:
        """The value itself, or a copy with the defaults of the fields that it leaves out."""
        if not self._has_defaults:
            return value
        filler = DefaultFiller(self.source, path)
        filled: JsonObject = filler.fill(value, self.source)
        if filler.nulls:
            refused = {tuple(map(str, place)) for place in self._places_of_errors(filled, filler.nulls)}
            for *above, last in (place for place in filler.nulls if tuple(map(str, place)) in refused):
                holder: Any = filled
                for part in above:
                    holder = holder[part]
                del holder[last]
        return filled

    def unfit_defaults(self, *path: str | int) -> list[Fault]:
        """The fields whose own default would be refused, and with it every input that leaves them out."""
        try:
            self.coerce({})
        except InvalidInput as error:
            filled = {} if isinstance(error, TooLarge) else self.with_defaults({})
            return [
                Fault((*path, "properties", fault.path[0], "default"), fault.message)
                for fault in error.faults
                if fault.path and fault.path[0] in filled
            ]
        return []

    def coerce(self, value: JsonObject, *path: str | int) -> JsonObject:
        """The value itself, or a copy with defaults, and "3" made 3 and the like, or `InvalidInput`."""
        value = self.with_defaults(value, *path)
        if self._validator.is_valid(value):
            return value
        coerced: JsonObject = load(dump(value))
        if is_large(value):
            self._coerce_in_parts(value, coerced)
        else:
            for error in self._validator.iter_errors(value):
                _coerce_at(coerced, tuple(error.instance_path), error)
        self.check(coerced, *path)
        return coerced

    def _coerce_in_parts(self, value: JsonObject, coerced: JsonObject) -> None:
        """Stops once enough elements have turned out to be wrong for good."""
        unfit = 0
        for part in self._parts(value):
            changed: dict[Path, bool] = {}
            for place, error in self._errors_in(part):
                # An error about a key is placed at the container, and stands for itself.
                element = place[: len(part.route) + 1] if len(place) > len(part.route) else (len(changed),)
                changed[element] = _coerce_at(coerced, place, error) or changed.get(element, False)
            if (unfit := unfit + sum(not each for each in changed.values())) >= _MOST_FAULTS:
                return

    def _places_of_errors(self, value: JsonObject, near: list[Path]) -> Iterator[Sequence[str | int]]:
        """At least those that are among `near`."""
        if not is_large(value):
            yield from (error.instance_path for error in self._validator.iter_errors(value))
            return
        wanted = {place[:length] for place in near for length in range(1, len(place) + 1)}
        for part in self._parts(value):
            if any((*part.real_route, key) in wanted for key in part.keys.values()):
                yield from (place for place, _ in self._errors_in(part))

    def _parts(self, value: Any) -> Iterator[Part]:
        return parts_of(value, head_length(self.source))

    def _errors_in(self, part: Part) -> Iterator[tuple[Path, jsonschema_rs.ValidationError]]:
        return part.errors(self._validator.iter_errors(part.value))


def _fault(error: jsonschema_rs.ValidationError, place: Path) -> Fault:
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        place = (*place, error.kind.property)
    message = error.message
    if len(message) > _LONGEST_MESSAGE:  # It starts with the value, and ends with the rule.
        message = f"{message[: _LONGEST_MESSAGE // 3]} … {message[-2 * _LONGEST_MESSAGE // 3 :]}"
    return Fault(place, message, rule=_rule(error))


def _rule(error: jsonschema_rs.ValidationError) -> Rule:
    kind, kinds = error.kind, jsonschema_rs.ValidationErrorKind
    if isinstance(kind, kinds.Custom):
        return Rule("format", "attachment")
    if not isinstance(kind, kinds.AnyOf | kinds.OneOfNotValid | kinds.OneOfMultipleValid):
        limit = None if isinstance(kind, kinds.PropertyNames) else next(iter(kind.as_dict().values()), None)
        return Rule(kind.name, float(limit) if isinstance(limit, Decimal) else limit)
    if not all(kind.context):
        return Rule(kind.name)
    # Alternatives of another type than the value's are beside the point, as null is for an optional field.
    depth = len(error.instance_path)
    firsts = [_fault(branch[0], tuple(branch[0].instance_path)) for branch in kind.context]
    rules = [replace(each.rule, below=(*each.path[depth:], *each.rule.below)) for each in firsts if each.rule]
    fitting = [rule for rule in rules if rule.keyword != "type" or rule.below]
    if not fitting:
        return Rule("type", list(dict.fromkeys(name for rule in rules for name in rule.limit)))
    return fitting[0] if len(fitting) == 1 else Rule(kind.name)


def _coerce_at(root: JsonObject, place: Path, error: jsonschema_rs.ValidationError) -> bool:
    """Whether it converted anything. `place` is where the error is in `root`."""
    kind, changed = error.kind, False
    if isinstance(kind, jsonschema_rs.ValidationErrorKind.Type) and place:
        *above, last = place
        holder: Any = root
        for part in above:
            holder = holder[part if isinstance(holder, list) else str(part)]
        key = last if isinstance(holder, list) else str(last)
        before, holder[key] = holder[key], _converted(holder[key], kind.types)
        changed = holder[key] is not before
    for branch in getattr(kind, "context", ()):  # The alternatives of an anyOf or a oneOf.
        for inner in branch:
            changed |= _coerce_at(root, (*place, *inner.instance_path[len(error.instance_path) :]), inner)
    return changed


def _converted(value: Any, types: list[str]) -> Any:
    if isinstance(value, str):
        if "boolean" in types and value in ("true", "false"):
            return value == "true"
        if _NUMBER.fullmatch(value):
            exact = Decimal(value)
            if exact == int(exact) and ("integer" in types or ("number" in types and "." not in value)):
                return int(exact)
            if "number" in types and Decimal(repr(float(value))) == exact:
                return float(value)
    elif "string" in types and type(value) is int:
        return str(value)
    return value

"""Values with `{{ … }}` in them: compiled once, and evaluated for each step."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from jinja2 import Template, TemplateSyntaxError, meta, nodes
from jinja2.runtime import Context

from engine.core.errors import Fault, ToolError, unknown
from engine.core.expressions.bounds import joined, within_limit
from engine.core.expressions.rewriting import Rewriter, refuse_text_in_logic
from engine.core.expressions.sandbox import SANDBOX
from engine.core.expressions.values import plain
from engine.core.values import Path

Scope = dict[str, Any]
_Evaluate = Callable[[Scope], Any]
_LOADERS = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
_SELF = "the_node_named_self"
"""Jinja takes `self` for the template, but a node may have that name."""


@dataclass(frozen=True, slots=True)
class Expression:
    names: tuple[str, ...]
    """The names that it reads, in order of mention. `evaluate` needs each in its scope."""
    evaluate: _Evaluate
    """Raises `ToolError`, of the kind `expression`."""


class ExpressionCompiler:
    """Compiles the values of one place in a definition. Faults are added to `faults`, not raised."""

    def __init__(self, known: Collection[str], nullable: Collection[str], faults: list[Fault]) -> None:
        self._known = known
        self._nullable = nullable
        self._faults = faults
        self._names: dict[str, None] = {}
        self._computed = 0
        """How many strings of the current value do more than name a field."""

    def value(self, value: Any, path: Path) -> Expression:
        """Any JSON value. A string that is one `{{ … }}`, white space apart, keeps the type of its result."""
        return self._finish(self._compile(value, path))

    def typed(self, value: Any, path: Path) -> Expression:
        """A condition, a list or an object, where plain text can only be a mistake."""
        if isinstance(value, str):
            return self._finish(self._string(value, path, must_be_typed=True))
        return self.value(value, path)

    def _finish(self, evaluate: _Evaluate) -> Expression:
        names, self._names = tuple(self._names), {}
        computed, self._computed = self._computed, 0
        # The strings of one value share one time limit, or many slow ones could add up to minutes.
        return Expression(names, partial(within_limit, evaluate) if computed > 1 else evaluate)

    def _compile(self, value: Any, path: Path) -> _Evaluate:
        if isinstance(value, dict):
            fields = [(key, self._compile(child, (*path, key))) for key, child in value.items()]
            return lambda scope: {key: evaluate(scope) for key, evaluate in fields}
        if isinstance(value, list):
            items = [self._compile(child, (*path, index)) for index, child in enumerate(value)]
            return lambda scope: [evaluate(scope) for evaluate in items]
        if isinstance(value, str) and ("{{" in value or "{%" in value):
            return self._string(value, path)
        return lambda scope: value

    def _string(self, source: str, path: Path, must_be_typed: bool = False) -> _Evaluate:
        try:
            template = SANDBOX.parse(source)
            sole = _sole_expression(template)
            if must_be_typed and sole is None:
                self._faults.append(Fault(path, 'It must be exactly one expression, written "{{ … }}".'))
            keys = _key_path(sole)
            for name in template.find_all(nodes.Name) if "self" in source else ():
                name.name = _SELF if name.name == "self" else name.name
            self._check(template, path, [keys[0]] if keys else None)
            if must_be_typed and sole is not None:
                sole = refuse_text_in_logic(sole)
            general = _explained(lambda: self._general(template, sole), source, lazily=bool(keys))
        except (TemplateSyntaxError, RecursionError) as error:
            self._faults.append(Fault(path, f"Bad expression: {getattr(error, 'message', error)}"))
            return lambda scope: None
        self._computed += not keys
        return _looked_up(keys, general) if keys else general

    def _check(self, template: nodes.Template, path: Path, names: list[str] | None) -> None:
        if any(template.find(loader) for loader in _LOADERS):
            raise TemplateSyntaxError("it cannot include or import other templates", 1)
        for kind, table, what in (
            (nodes.Filter, SANDBOX.filters, "filter"),
            (nodes.Test, SANDBOX.tests, "test"),
        ):
            for used in template.find_all(kind):
                if used.name not in table:
                    raise TemplateSyntaxError(unknown(what, used.name, (n for n in table if n[0] != "_")), 1)
        if names is None:
            free = meta.find_undeclared_variables(template)
            names = [each.name for each in template.find_all(nodes.Name) if each.name in free]
            names = ["self" if name == _SELF else name for name in names]
        for name in dict.fromkeys(names):
            if name in self._known:
                self._names[name] = None
            elif name not in SANDBOX.builtins:
                self._faults.append(Fault(path, unknown("name", name, self._known)))

    def _general(self, template: nodes.Template, sole: nodes.Expr | None) -> _Evaluate:
        if sole is not None:
            template = nodes.Template([nodes.Assign(nodes.Name("result", "store"), sole, lineno=1)], lineno=1)
        rewritten = Rewriter(self._nullable).visit(template).set_lineno(1).set_environment(SANDBOX)
        compiled = SANDBOX.from_string(rewritten, globals=SANDBOX.builtins)
        if sole is not None:
            return partial(_assigned_result, compiled)
        return lambda scope: joined(compiled.generate(scope))


def _assigned_result(template: Template, scope: Scope) -> Any:
    """Jinja's `TemplateExpression` does the same, but takes longer to set up than most expressions to run."""
    context = Context(SANDBOX, SANDBOX.builtins | scope, None, {})
    for _ in template.root_render_func(context):
        pass
    return plain(context.vars["result"])


def _sole_expression(template: nodes.Template) -> nodes.Expr | None:
    """The one `{{ … }}`, if there is only white space beside it, such as the line end that YAML adds."""
    match template.body:
        case [nodes.Output(nodes=parts)]:
            match [each for each in parts if not isinstance(each, nodes.TemplateData) or each.data.strip()]:
                case [only] if not isinstance(only, nodes.TemplateData):
                    return only
    return None


def _key_path(node: nodes.Node | None) -> list[str] | None:
    """`a.b.c` as its names; None for anything more."""
    if isinstance(node, nodes.Name):
        return [node.name]
    if isinstance(node, nodes.Getattr) and (above := _key_path(node.node)):
        return [*above, node.attr]
    return None


def _looked_up(keys: list[str], general: _Evaluate) -> _Evaluate:
    """Most expressions only name a field. They need Jinja just when it is not there."""

    def evaluate(scope: Scope) -> Any:
        value: Any = scope
        try:
            for key in keys:
                value = value[key]
        except (KeyError, TypeError):
            return general(scope)
        return value

    return evaluate


def _explained(build: Callable[[], _Evaluate], source: str, *, lazily: bool) -> _Evaluate:
    built = [] if lazily else [within_limit(build)]  # Jinja works out constant parts as it compiles.

    def evaluate(scope: Scope) -> Any:
        if not built:
            built.append(build())
        try:
            return within_limit(built[0], scope | {_SELF: scope["self"]} if "self" in scope else scope)
        except Exception as error:
            shown = source.strip() if len(source) <= 80 else f"{source[:80]}…"
            raise ToolError(f"In {shown}: {error}", retryable=False, kind="expression") from None

    return evaluate

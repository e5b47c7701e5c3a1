"""A definition as text: YAML 1.2, of which JSON is a part."""

from collections.abc import Iterable
from dataclasses import replace
from io import StringIO
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import SafeRepresenter

from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.core.values import JsonObject


class _Constructor(SafeConstructor):
    def text(self, node: Node) -> str:
        # JSON spells a character beyond U+FFFF as two escapes, which YAML leaves apart.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


for _tag in ("str", "timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.text)


class _Representer(SafeRepresenter):
    def text(self, value: str) -> Node:
        # Unless they are escaped, these line breaks are read back as spaces.
        style = '"' if set(value) & set("\x85\u2028\u2029") else None
        return self.represent_scalar("tag:yaml.org,2002:str", value, style="|" if is_block(value) else style)


def is_block(text: str) -> bool:
    """Whether it has several lines, and can be written as they are, with no escapes."""
    return "\n" in text.strip() and not text[0].isspace() and text.replace("\n", "").isprintable()


_Representer.add_representer(str, _Representer.text)


class YamlSource:
    """A parsed text that remembers on which line each key stands."""

    def __init__(self, text: str) -> None:
        if len(text) > LIMITS.max_value_bytes:
            raise _too_large()
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _Constructor
        try:
            self._root = yaml.compose(text)
            if self._root is None:
                raise InvalidInput(Fault((), "The definition is empty."))
            if _expanded_size(self._root, {}) > LIMITS.max_value_bytes:
                raise _too_large()
            self.value: Any = yaml.constructor.construct_document(self._root)
        except RecursionError:
            raise InvalidInput(
                Fault((), f"It is nested deeper than {LIMITS.describe('max_nesting')}.")
            ) from None
        except (YAMLError, TypeError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or error
            raise InvalidInput(
                Fault((), f"Not valid YAML: {problem}", mark.line + 1 if mark else None)
            ) from None

    def locate(self, faults: Iterable[Fault]) -> list[Fault]:
        """The faults with their lines, from the top down."""
        located = (replace(fault, line=self._line(fault)) for fault in faults)
        return sorted(located, key=lambda fault: fault.line or 0)

    def _line(self, fault: Fault) -> int:
        node = named = self._root
        for part in fault.path:
            if isinstance(node, MappingNode):
                named, node = next((pair for pair in node.value if pair[0].value == part), (named, None))
            elif isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
                named = node = node.value[part]
        return int(named.start_mark.line) + 1


def to_yaml(definition: JsonObject) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style = False
    yaml.width = 110
    yaml.representer.sort_base_mapping_type_on_output = False
    text = StringIO()
    yaml.dump(definition, text)
    return text.getvalue()


def _expanded_size(node: Node, sizes: dict[int, int]) -> int:
    """The size with every alias written out, without writing them out."""
    if id(node) not in sizes:
        if isinstance(node, MappingNode):
            for key, _ in node.value:
                if isinstance(key, MappingNode):
                    message = 'Put an expression in quotes, as "{{ … }}", or YAML reads it as a mapping.'
                    raise InvalidInput(Fault((), message, key.start_mark.line + 1))
            size = sum(_expanded_size(each, sizes) for pair in node.value for each in pair)
        elif isinstance(node, SequenceNode):
            size = sum(_expanded_size(each, sizes) for each in node.value)
        else:
            size = len(node.value)
        sizes[id(node)] = size + 1
    return sizes[id(node)]


def _too_large() -> TooLarge:
    return TooLarge(Fault((), f"The definition is over {LIMITS.describe('max_value_bytes')}."))

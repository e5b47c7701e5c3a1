"""Changes some keys of a file that a person wrote, and keeps its comments and its order."""

from io import StringIO

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from engine.core.definition.yaml_source import YamlSource, is_block
from engine.core.values import JsonObject
from engine.flows.folders import YamlFile


def with_changes(file: YamlFile, changes: JsonObject) -> str | None:
    """The new text, without the keys whose change is None. None if it would not be read back as meant."""
    yaml = YAML(pure=True)
    yaml.preserve_quotes, yaml.width = True, 110
    try:
        document = yaml.load(file.text)
    except ValueError:  # This loader takes 2027-02-31 for a date, where ours takes it for text.
        return None
    for key, value in changes.items():
        if value is None:
            del document[key]
        else:
            document[key] = (
                LiteralScalarString(value) if isinstance(value, str) and is_block(value) else value
            )
    yaml.dump(document, text := StringIO())
    meant = {key: value for key, value in (file.value | changes).items() if changes.get(key, "") is not None}
    return text.getvalue() if YamlSource(text.getvalue()).value == meant else None

"""The site's own layers, from `TOOLSNODE_MIDDLEWARE`."""

from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from engine.core.definition.onion import Layer
from engine.core.errors import ToolsNodeError, unknown
from engine.tools.catalog import registry


def site_layers() -> list[Layer]:
    """Returns the configured layers. Each is created once, and shared by the whole process."""
    return [_layer(name) for name in settings.TOOLSNODE_MIDDLEWARE if name]


@cache
def _layer(name: str) -> Layer:
    named = registry().layers
    if name not in named and "." not in name:
        raise ToolsNodeError(f"TOOLSNODE_MIDDLEWARE: {unknown('middleware', name, named)}")
    try:
        found = named.get(name) or import_string(name)
        layer: Layer = found() if isinstance(found, type) else found
    except Exception as error:
        raise ToolsNodeError(f"TOOLSNODE_MIDDLEWARE: '{name}' cannot be loaded: {error}") from error
    if not callable(layer):
        raise ToolsNodeError(f"TOOLSNODE_MIDDLEWARE: '{name}' is not a layer.")
    return layer

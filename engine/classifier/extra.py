"""Checks for the optional packages that embeddings need."""

from functools import cache
from importlib.util import find_spec

PACKAGES = ("huggingface_hub", "onnxruntime", "tokenizers")
MISSING_EXTRA = (
    "Embeddings need an extra that is not installed here. "
    "In the ToolsNode checkout, run: pip install '.[embeddings]'"
)


@cache
def is_installed() -> bool:
    return all(map(find_spec, PACKAGES))

"""Whether the extra `documents`, which OCR needs, is installed."""

from importlib.util import find_spec

from engine.core.errors import ToolError

PACKAGES = ("rapidocr", "onnxruntime")
MISSING_EXTRA = (
    "Reading documents needs an extra that is not installed here. "
    "In the ToolsNode checkout, run: pip install '.[documents]'"
)


def is_installed() -> bool:
    return all(map(find_spec, PACKAGES))


def missing_extra() -> list[str]:
    """What a tool's `check_config` returns."""
    return [] if is_installed() else [MISSING_EXTRA]


def check_extra() -> None:
    if not is_installed():
        raise ToolError(MISSING_EXTRA, retryable=False)

"""Example sets, and the text classifiers that are trained from them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.classifier.importing import Imported, import_examples
    from engine.classifier.serving import predict

__all__ = ["Imported", "import_examples", "predict"]


def __getattr__(name: str) -> Any:
    """Imports the exports lazily.

    They need Django to be set up, which the training subprocess does not do.
    """
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'serving' if name == 'predict' else 'importing'}"), name)

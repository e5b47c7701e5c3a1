"""Example sets, and the text classifiers that are trained from them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.classifier.candidates import build_training_set
    from engine.classifier.importing import Imported, check_features, import_examples, tidy
    from engine.classifier.retention import find_set, promote, require_manager
    from engine.classifier.serving import current_version, predict

__all__ = [
    "Imported",
    "build_training_set",
    "check_features",
    "current_version",
    "find_set",
    "import_examples",
    "predict",
    "promote",
    "require_manager",
    "tidy",
]

_MODULE_OF = {
    "Imported": "importing",
    "build_training_set": "candidates",
    "check_features": "importing",
    "current_version": "serving",
    "find_set": "retention",
    "import_examples": "importing",
    "predict": "serving",
    "promote": "retention",
    "require_manager": "retention",
    "tidy": "importing",
}


def __getattr__(name: str) -> Any:
    """Imports the exports lazily.

    They need Django to be set up, which the training subprocess does not do.
    """
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

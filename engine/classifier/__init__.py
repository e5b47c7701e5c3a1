"""Example sets, and the models of `classify` and `extract` that are trained from them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.classifier.candidates import Candidate, build_training_set
    from engine.classifier.document_candidates import build_document_set
    from engine.classifier.document_importing import import_documents
    from engine.classifier.document_serving import extract_stored
    from engine.classifier.importing import check_features, import_examples, tidy
    from engine.classifier.retention import find_set, promote, require_manager
    from engine.classifier.serving import current_version, predict
    from engine.classifier.storing import Imported

__all__ = [
    "Candidate",
    "Imported",
    "build_document_set",
    "build_training_set",
    "check_features",
    "current_version",
    "extract_stored",
    "find_set",
    "import_documents",
    "import_examples",
    "predict",
    "promote",
    "require_manager",
    "tidy",
]

_MODULE_OF = {
    "Candidate": "candidates",
    "Imported": "storing",
    "build_document_set": "document_candidates",
    "build_training_set": "candidates",
    "check_features": "importing",
    "current_version": "serving",
    "extract_stored": "document_serving",
    "find_set": "retention",
    "import_documents": "document_importing",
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

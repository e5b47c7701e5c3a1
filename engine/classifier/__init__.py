"""Example sets, and the text classifiers that are trained from them."""

from engine.classifier.importing import Imported, import_examples, read_examples
from engine.classifier.serving import predict

__all__ = ["Imported", "import_examples", "predict", "read_examples"]

"""Trains a model in a process of its own, where it cannot hold up a runner's threads."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from engine.classifier.archive import Arrays, pack_texts, read_arrays, unpack_texts, write_arrays
from engine.core.errors import ToolError
from engine.core.values import JsonObject

if TYPE_CHECKING:
    from engine.documents import Document

_DOCUMENT_FEATURES = "fields-1"


@dataclass(frozen=True)
class Fitted:
    features: str
    arrays: bytes
    accuracy: float | None
    labels: Sequence[str]
    """The label of each text, or the field of each value in the documents."""
    documents: int = 0


def fit(texts: Sequence[str], labels: Sequence[str], vectors: NDArray[np.float32] | None) -> Fitted:
    """Trains in this process. If the texts' `vectors` are given, the model uses embeddings."""
    from engine.classifier.training import train  # scikit-learn takes a second to import.

    classifier, accuracy = train(texts, labels, vectors)
    return Fitted(classifier.features.name, classifier.to_bytes(), accuracy, labels)


def fit_in_subprocess(
    texts: Sequence[str], labels: Sequence[str], vectors: NDArray[np.float32] | None
) -> Fitted:
    """Like `fit`, in a subprocess. Raises `ToolError` if that fails, which is retryable if it was killed."""
    given: Arrays = {"texts": pack_texts(list(texts)), "labels": pack_texts(list(labels))}
    found = _in_subprocess(given if vectors is None else given | {"vectors": vectors})
    return _fitted(found, labels)


def fit_documents(examples: Iterable[tuple["Document", JsonObject]]) -> Fitted:
    """Trains the model of `extract`, in a subprocess as `fit_in_subprocess` does."""
    rows, fields = [], list[str]()
    for document, values in examples:
        rows.append(json.dumps([document.to_json(), values]))
        fields += [name for name, value in values.items() if value is not None]
    return _fitted(_in_subprocess({"documents": pack_texts(rows)}), fields, len(rows))


def _fitted(found: Arrays, labels: Sequence[str], documents: int = 0) -> Fitted:
    accuracy = float(found["accuracy"]) if "accuracy" in found else None
    return Fitted(str(found["features"]), found["model"].tobytes(), accuracy, labels, documents)


def _in_subprocess(given: Arrays) -> Arrays:
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=write_arrays(given, compressed=False),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"},
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ToolError(
            f"Training ended with status {done.returncode}. {last_line}".strip(),
            retryable=done.returncode < 0,
        )
    return read_arrays(done.stdout)


def _text_model(given: Arrays) -> Arrays:
    fitted = fit(unpack_texts(given["texts"]), unpack_texts(given["labels"]), given.get("vectors"))
    return _answer(fitted.features, fitted.arrays, fitted.accuracy)


def _document_model(given: Arrays) -> Arrays:
    from engine.documents import Document
    from engine.extraction import train

    rows = map(json.loads, unpack_texts(given["documents"]))
    model = train([(Document.from_json(document), values) for document, values in rows])
    return _answer(_DOCUMENT_FEATURES, write_arrays(model.to_arrays()), model.accuracy)


def _answer(features: str, model: bytes, accuracy: float | None) -> Arrays:
    answer: Arrays = {"features": np.array(features), "model": np.frombuffer(model, np.uint8)}
    return answer if accuracy is None else answer | {"accuracy": np.array(accuracy)}


def _serve() -> None:
    given = read_arrays(sys.stdin.buffer.read())
    answer = _document_model(given) if "documents" in given else _text_model(given)
    sys.stdout.buffer.write(write_arrays(answer, compressed=False))


if __name__ == "__main__":
    _serve()

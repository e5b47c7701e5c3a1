"""Trains a model in a process of its own, where it cannot hold up a runner's threads."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.classifier.archive import Arrays, pack_texts, read_arrays, unpack_texts, write_arrays
from engine.core.errors import ToolError


@dataclass(frozen=True)
class Fitted:
    features: str
    arrays: bytes
    accuracy: float | None


def fit(texts: Sequence[str], labels: Sequence[str], vectors: NDArray[np.float32] | None) -> Fitted:
    """Trains in this process. If the texts' `vectors` are given, the model uses embeddings."""
    from engine.classifier.training import train  # scikit-learn takes a second to import.

    classifier, accuracy = train(texts, labels, vectors)
    return Fitted(classifier.features.name, classifier.to_bytes(), accuracy)


def fit_in_subprocess(
    texts: Sequence[str], labels: Sequence[str], vectors: NDArray[np.float32] | None
) -> Fitted:
    """Like `fit`, in a subprocess. Raises `ToolError` if that fails, which is retryable if it was killed."""
    given: Arrays = {"texts": pack_texts(list(texts)), "labels": pack_texts(list(labels))}
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=write_arrays(given if vectors is None else given | {"vectors": vectors}, compressed=False),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"},
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ToolError(
            f"Training ended with status {done.returncode}. {last_line}".strip(),
            retryable=done.returncode < 0,
        )
    found = read_arrays(done.stdout)
    accuracy = float(found["accuracy"]) if "accuracy" in found else None
    return Fitted(str(found["features"]), found["model"].tobytes(), accuracy)


def _serve() -> None:
    given = read_arrays(sys.stdin.buffer.read())
    fitted = fit(unpack_texts(given["texts"]), unpack_texts(given["labels"]), given.get("vectors"))
    answer: Arrays = {"features": np.array(fitted.features), "model": np.frombuffer(fitted.arrays, np.uint8)}
    if fitted.accuracy is not None:
        answer["accuracy"] = np.array(fitted.accuracy)
    sys.stdout.buffer.write(write_arrays(answer, compressed=False))


if __name__ == "__main__":
    _serve()

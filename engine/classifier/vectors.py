"""Keeps the embeddings of a set's texts, so that retraining embeds only those that are new."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.classifier import encoder
from engine.core.values import digest
from engine.models import TextVector

_AT_A_TIME = 500


def vectors_of(set_id: int, texts: Sequence[str]) -> NDArray[np.float32]:
    """Returns a row for each text.

    New embeddings are stored in batches, and the set's unused ones are deleted.
    """
    wanted = {digest(text): text for text in texts}
    kept = TextVector.objects.filter(example_set=set_id)
    found = {key: np.frombuffer(vector, "<f4") for key, vector in kept.values_list("text", "vector")}
    new, unused = [key for key in wanted if key not in found], [key for key in found if key not in wanted]
    for start in range(0, len(new), _AT_A_TIME):
        keys = new[start : start + _AT_A_TIME]
        found.update(zip(keys, encoder.embed([wanted[key] for key in keys]), strict=True))
        store_vectors(set_id, [wanted[key] for key in keys], np.array([found[key] for key in keys]))
    for start in range(0, len(unused), _AT_A_TIME):
        kept.filter(text__in=unused[start : start + _AT_A_TIME]).delete()
    return np.array([found[digest(text)] for text in texts], np.float32)


def store_vectors(set_id: int, texts: Sequence[str], vectors: NDArray[np.float32]) -> None:
    rows = (
        TextVector(example_set_id=set_id, text=digest(text), vector=vector.astype("<f4").tobytes())
        for text, vector in zip(texts, vectors, strict=True)
    )
    TextVector.objects.bulk_create(rows, _AT_A_TIME, ignore_conflicts=True)

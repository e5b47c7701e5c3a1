"""Merges the spellings of a label that a person would read as the same."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def usual_spellings(labels: Iterable[str], settled: Iterable[str] = ()) -> dict[str, str]:
    """For each label, the commonest of those that differ only in case, spacing, width or a full stop.

    A spelling that is `settled` wins, however rare.
    """
    counts = Counter(labels)
    usual = {_plain(label): label for label in settled}
    for label in sorted(counts, key=lambda label: (-counts[label], label != _plain(label), label)):
        usual.setdefault(_plain(label), unicodedata.normalize("NFC", " ".join(label.split())))
    return {label: usual[_plain(label)] for label in counts}


def _plain(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")

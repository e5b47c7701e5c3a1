"""Removes the embeddings of erased texts."""

from collections.abc import Collection

from engine.attachments.readers import in_pages
from engine.classifier import tidy
from engine.core.values import digest
from engine.models import ExampleSet, TextVector


def remove_vectors(texts: Collection[str]) -> None:
    """A set that still has such a text from elsewhere embeds it again when it is next trained."""
    sets = list(ExampleSet.objects.values_list("id", flat=True)) if texts else []
    for page in in_pages({digest(tidy(text)) for text in texts}):
        TextVector.objects.filter(example_set__in=sets, text__in=page).delete()

from django.db import models
from django.utils.translation import gettext_lazy as _

from engine.core.definition.sections import LONGEST_NAME
from engine.models.attachments import Attachment
from engine.models.fields import JSONTextField


class ExampleSet(models.Model):
    """Labelled texts for `classify`, or documents for `extract`. `engine.classifier` writes them."""

    class Kind(models.TextChoices):
        TEXTS = "texts", _("Texts")
        DOCUMENTS = "documents", _("Documents")

    class Features(models.TextChoices):
        TFIDF = "tfidf", _("Wording (TF-IDF)")
        EMBEDDINGS = "embeddings", _("Meaning and wording (embeddings)")

    name = models.CharField(_("name"), max_length=LONGEST_NAME, unique=True)
    kind = models.CharField(_("kind"), max_length=16, choices=Kind, default=Kind.TEXTS, db_default="texts")
    current = models.ForeignKey("TrainedModel", models.SET_NULL, null=True, related_name="+", editable=False)
    features = models.CharField(max_length=16, choices=Features, default=Features.TFIDF)
    """The features of the models that are trained from now on, if they are of texts."""
    fingerprint = models.CharField(max_length=32, default="")
    """A digest of the last import."""
    retrain_hours = models.PositiveIntegerField(null=True)

    class Meta:
        ordering = ["name"]
        verbose_name = _("example set")
        verbose_name_plural = _("example sets")

    def __str__(self) -> str:
        return self.name

    @property
    def holds_documents(self) -> bool:
        return self.kind == self.Kind.DOCUMENTS


class Example(models.Model):
    """A text with its label, or a document with its values. For a document, `text` is the file's name."""

    example_set = models.ForeignKey(ExampleSet, models.CASCADE, related_name="examples")
    text = JSONTextField()
    label = models.TextField()
    document = models.ForeignKey(Attachment, models.PROTECT, null=True, related_name="examples")
    values = JSONTextField(null=True)
    """By the dotted path of each of the set's fields. None says that the document has no such field."""

    def __str__(self) -> str:
        return f"{self.label}: {self.text[:60]}"


class TrainedModel(models.Model):
    """One version of a set's model. It never changes."""

    example_set = models.ForeignKey(ExampleSet, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField("version")
    fingerprint = models.CharField(max_length=32, help_text="Of the examples and the way of training.")
    features = models.CharField(max_length=40, help_text="The way in which texts become numbers.")
    label_counts = JSONTextField()
    """The number of texts with each label, or of documents with each field."""
    documents = models.PositiveIntegerField(default=0, db_default=0, help_text="How many it learned from.")
    decisions = models.PositiveIntegerField(default=0, help_text="How many of its rows came from decisions.")
    accuracy = models.FloatField(null=True, help_text="Cross-validated; empty for very small sets.")
    arrays = models.BinaryField(help_text="A NumPy archive of plain arrays, with no pickled object.")
    trained_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["example_set", "number"], name="model_number_unique")]

    def __str__(self) -> str:
        return f"{self.example_set.name}@{self.number}"

    @property
    def embeds(self) -> bool:
        return self.features.startswith("minilm")

    @property
    def rows(self) -> int:
        return self.documents or int(sum(self.label_counts.values()))


class TextVector(models.Model):
    """The embedding of a text that a set is trained on."""

    example_set = models.ForeignKey(ExampleSet, models.CASCADE, related_name="+", db_index=False)
    text = models.CharField(max_length=32, help_text="A digest.")
    vector = models.BinaryField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["example_set", "text"], name="vector_unique")]

    def __str__(self) -> str:
        return self.text

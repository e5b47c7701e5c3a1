from django.db import models

from engine.core.definition import LONGEST_NAME
from engine.models.fields import JSONTextField


class ExampleSet(models.Model):
    """Labelled texts under a name that `classify` nodes refer to. `engine.classifier` writes them."""

    name = models.CharField(max_length=LONGEST_NAME, unique=True)
    current = models.ForeignKey("TrainedModel", models.SET_NULL, null=True, related_name="+", editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Example(models.Model):
    example_set = models.ForeignKey(ExampleSet, models.CASCADE, related_name="examples")
    text = JSONTextField()
    label = models.TextField()

    def __str__(self) -> str:
        return f"{self.label}: {self.text[:60]}"


class TrainedModel(models.Model):
    """One version of a set's classifier. It never changes."""

    example_set = models.ForeignKey(ExampleSet, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField("version")
    fingerprint = models.CharField(max_length=32, help_text="Of the examples and the way of training.")
    features = models.CharField(max_length=40, help_text="The way in which texts become numbers.")
    label_counts = JSONTextField()
    accuracy = models.FloatField(null=True, help_text="Cross-validated; empty for very small sets.")
    arrays = models.BinaryField(help_text="A NumPy archive of plain arrays, with no pickled object.")
    trained_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["example_set", "number"], name="model_number_unique")]

    def __str__(self) -> str:
        return f"{self.example_set.name}@{self.number}"

"""What the middleware shares between workers. Times are Unix times."""

from django.db import models

from engine.models.fields import JSONTextField


class CachedOutput(models.Model):
    key = models.CharField(max_length=32, primary_key=True)
    output = models.TextField()
    stored_at = models.FloatField()
    expires_at = models.FloatField(db_index=True)
    run = models.UUIDField(null=True, db_index=True)
    """The run that made it, for erasure. None for an entry of an earlier release."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class Gate(models.Model):
    """One rate limit, quota or concurrency cap. A worker locks this row while it counts a call against it."""

    key = models.CharField(max_length=32, primary_key=True)
    turns = models.BigIntegerField(default=0, help_text="How many turns it has ever given.")
    last_turn_at = models.FloatField(default=0)
    line_ends_at = models.FloatField(default=0, help_text="When the last step sent away comes back.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class Turn(models.Model):
    """One of the latest calls under a rate limit or a quota."""

    gate = models.ForeignKey(Gate, models.CASCADE, related_name="+", db_index=False)
    number = models.BigIntegerField()
    at = models.FloatField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["gate", "number"], name="turn_number_unique")]

    def __str__(self) -> str:
        return f"turn {self.number}"


class Slot(models.Model):
    """One call under way of a tool with a concurrency cap."""

    id = models.UUIDField(primary_key=True)
    gate = models.ForeignKey(Gate, models.CASCADE, related_name="+")
    expires_at = models.FloatField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)


class AttemptTally(models.Model):
    """The durations of all attempts of one node with one outcome, summed over every worker."""

    key = models.CharField(max_length=32, primary_key=True)
    labels = JSONTextField()
    tally = JSONTextField(help_text="The count in each bucket, then the sum of seconds.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key

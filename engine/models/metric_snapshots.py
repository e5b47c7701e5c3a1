from django.db import models

from engine.models.fields import JSONTextField


class MeterReading(models.Model):
    """A snapshot of the attempt counts as a minute began. Two snapshots differ by what happened between."""

    minute = models.BigIntegerField(primary_key=True, help_text="Unix time, in minutes.")
    outcomes = JSONTextField(help_text="The attempts so far, by outcome.")
    tallies = JSONTextField(help_text="The attempts and seconds so far, by the key of their tally.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"minute {self.minute}"

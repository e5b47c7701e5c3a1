from django.db import models

from engine.models.fields import JSONTextField


class MeterReading(models.Model):
    """The attempt tallies as a minute began. The difference between two is what happened in between."""

    minute = models.BigIntegerField(primary_key=True, help_text="Unix time, in minutes.")
    outcomes = JSONTextField(help_text="The attempts so far, by outcome.")
    tallies = JSONTextField(help_text="The attempts and seconds so far, by the key of their tally.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"minute {self.minute}"

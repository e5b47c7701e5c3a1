from enum import StrEnum

from django.conf import settings
from django.db import models
from django.urls import reverse

from engine.models import ExampleSet, Flow
from engine.models.fields import JSONTextField, choices


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


UNFINISHED = (JobStatus.QUEUED.value, JobStatus.RUNNING.value)


class Job(models.Model):
    """Slow work that some worker does in the background. See `review.learning.jobs`."""

    status = models.CharField(
        max_length=16, choices=choices(JobStatus), default=JobStatus.QUEUED.value, db_index=True
    )
    turn = models.BooleanField(null=True, unique=True)
    """True while it runs, and else null, so that the database lets only one of a kind run."""
    tries = models.PositiveSmallIntegerField(default=0)
    leased_until = models.DateTimeField(null=True)
    error = JSONTextField(default=str)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True
        default_permissions = ()

    @property
    def is_unfinished(self) -> bool:
        return self.status in UNFINISHED


class Retraining(Job):
    example_set = models.ForeignKey(ExampleSet, models.CASCADE, related_name="retrainings")
    model = models.PositiveIntegerField(null=True)
    """The version that it ended with."""
    trained = models.BooleanField(default=False)
    """False if that version had learned all of it already."""

    def __str__(self) -> str:
        return f"Retraining {self.pk}"


class Replay(Job):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    node = models.TextField()
    definition = JSONTextField()
    tasks = JSONTextField()
    """The ids of the tasks to ask again."""
    results = JSONTextField(default=list)
    """For each that is done: its `task`, its `verdict`, and the starts of what was asked and answered."""

    def __str__(self) -> str:
        return f"Replay {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("learning:replay", args=[self.pk])

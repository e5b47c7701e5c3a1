"""Runs and their steps. Only `engine.transitions` writes them."""

from django.conf import settings
from django.db import models

from engine.core.states import RunStatus, Source, StepStatus
from engine.models.fields import JSONTextField, choices
from engine.models.flows import Flow, FlowVersion
from engine.models.requirements import Requirement


class Run(models.Model):
    id = models.UUIDField(primary_key=True, editable=False)
    """Ordered by time, so that `-id` lists the newest first."""
    flow = models.ForeignKey(Flow, models.PROTECT, related_name="runs", db_index=False)
    version = models.ForeignKey(FlowVersion, models.PROTECT, related_name="+", db_index=False)
    pins = JSONTextField(null=True)
    """The version id of each sub-flow, by name, as of the run's start."""
    status = models.CharField(max_length=16, choices=choices(RunStatus))
    input = JSONTextField()
    output = JSONTextField(null=True)
    error = JSONTextField(null=True)
    shared_data = JSONTextField(null=True)
    usage = JSONTextField(null=True)
    """The tokens and cost of its requests to models, as a list of `engine.usage.lines.UsageLine`."""
    started_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    created_at = models.DateTimeField()
    scheduled_for = models.DateTimeField(null=True)
    """The cron time for which a schedule started it."""
    finished_at = models.DateTimeField(null=True)

    due_at = models.FloatField(null=True)
    """When a worker must next look at the run, in Unix time: now, a timer, or the end of its lease."""
    lease = models.BigIntegerField(null=True)
    """The token of the worker that has leased the run."""
    revision = models.IntegerField(default=0)
    """Counts writes. A worker's write must name the lease and the revision that it read."""
    crashes = models.IntegerField(default=0)
    """How many of the run's leases expired."""
    requirement = models.ForeignKey(
        Requirement, models.DO_NOTHING, null=True, related_name="runs", db_index=False, db_constraint=False
    )
    """What the run's last worker lacked. Whatever `due_at` says, the run is due for a worker that has it."""
    restored = models.BooleanField(db_default=False)
    """It came from a backup, and may have gone further since. Its `once` steps ask a person first."""

    class Meta:
        permissions = [("operate_run", "Can start, cancel and rerun runs")]
        indexes = [
            models.Index(fields=["flow", "due_at"], condition=models.Q(due_at__isnull=False), name="run_due"),
            models.Index(fields=["flow", "id"], name="run_by_flow"),
            models.Index(fields=["status", "id"], name="run_by_status"),
            models.Index(fields=["flow", "status", "id"], name="run_by_flow_and_status"),
            models.Index(
                fields=["requirement", "id"], condition=models.Q(requirement__isnull=False), name="run_left"
            ),
            models.Index(
                fields=["id"], condition=models.Q(restored=True, finished_at=None), name="run_restored"
            ),
        ]

    def __str__(self) -> str:
        return str(self.id)


class Step(models.Model):
    """The stored form of `engine.core.scheduling.steps.Step`. A step that has not changed yet has no row."""

    pk = models.CompositePrimaryKey("run_id", "name")
    # Steps are inserted by a statement that locks their run's row, which makes a constraint redundant.
    run = models.ForeignKey(Run, models.CASCADE, related_name="steps", db_index=False, db_constraint=False)
    name = models.TextField()
    status = models.CharField(max_length=16, choices=choices(StepStatus))
    input = JSONTextField(null=True)
    output = JSONTextField(null=True)
    source = models.CharField(max_length=16, choices=choices(Source), null=True)  # noqa: DJ001
    attempts = models.IntegerField()
    error = JSONTextField(null=True)
    started_at = models.FloatField(null=True)
    finished_at = models.FloatField(null=True)
    wake_at = models.FloatField(null=True)
    epoch = models.IntegerField()
    notes = JSONTextField(null=True)
    """The stored form of `engine.core.scheduling.step_state.StepState`."""

    def __str__(self) -> str:
        return self.name


class EarlierResult(models.Model):
    """A result that a rerun replaced. A step's rows, in the order of their ids, are its history."""

    run = models.ForeignKey(
        Run, models.CASCADE, related_name="earlier_results", db_index=False, db_constraint=False
    )
    step = models.TextField()
    size = models.IntegerField()
    """The length of `content`, by which a reader can tell whether to load it."""
    facts = JSONTextField()
    content = models.TextField()
    """`facts` and `content` are explained in `engine.core.scheduling.steps.ReplacedResult`."""

    class Meta:
        default_permissions = []
        indexes = [models.Index(fields=["run", "step", "id"], name="earlier_result_by_step")]

    def __str__(self) -> str:
        return self.step

"""Queues, the tasks in them, and the decisions on those."""

from enum import StrEnum
from functools import cached_property
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from engine.actors import Actor
from engine.core.definition.sections import LONGEST_ADDRESS, LONGEST_NAME, NAME_PATTERN
from engine.core.scheduling.routing import OPERATORS_QUEUE
from engine.core.states import Action, Reason
from engine.models import Attachment, Flow, Run
from engine.models.fields import JSONTextField, choices
from engine.runtime import clock

DEFAULT_QUEUE = "default"


class TaskStatus(StrEnum):
    OPEN = "open"
    DECIDED = "decided"
    CLOSED = "closed"


class DecisionState(StrEnum):
    PENDING = "pending"
    """It waits for its undo hold to end, or for other people's answers."""
    APPLIED = "applied"
    COUNTED = "counted"
    """One of a quorum's answers, on a task that a later one settled."""
    UNDONE = "undone"
    VOID = "void"
    """A rerun, a cancel or the deadline closed the task first."""


IS_OPEN = models.Q(status=TaskStatus.OPEN.value)
IS_DECIDED = models.Q(status=TaskStatus.DECIDED.value)
IS_OPEN_ANYWHERE = models.Q(closed_at__isnull=True)
"""Matches the same tasks as `IS_OPEN`, and is the condition of the index over all queues. It differs so that
PostgreSQL cannot use that index for one queue, where it would scan the backlog to find the queue empty."""


class _NamedQueues(models.Manager["Queue"]):
    def get_queryset(self) -> "models.QuerySet[Queue]":
        return super().get_queryset().exclude(name=OPERATORS_QUEUE)


class Queue(models.Model):
    name = models.CharField(
        _("name"),
        primary_key=True,
        max_length=LONGEST_NAME,
        validators=[RegexValidator(NAME_PATTERN, _("Use letters, digits, and _ . or - between them."))],
    )
    members = models.ManyToManyField(
        settings.AUTH_USER_MODEL,
        related_name="queues",
        blank=True,
        verbose_name=_("members"),
        help_text=_("Reviewers who work this queue. One who is in no queue gets no tasks."),
    )
    guidelines = models.TextField(
        _("guidelines"), blank=True, help_text=_("Plain text, shown beside every task of this queue.")
    )
    undo_seconds = models.PositiveSmallIntegerField(
        _("undo hold"),
        default=0,
        validators=[MaxValueValidator(3600)],
        help_text=_("Seconds for which a decision can be undone. The run waits that long. 0 is none."),
    )

    with_operators = models.Manager["Queue"]()
    objects = _NamedQueues()
    """Without `OPERATORS_QUEUE`, which nobody edits or joins."""

    class Meta:
        ordering = ["name"]
        verbose_name = _("queue")
        verbose_name_plural = _("queues")

    def __str__(self) -> str:
        return self.name


class Task(models.Model):
    """A question to a person about one step. `review.engine_hooks` opens and closes it."""

    run = models.ForeignKey(
        Run, models.DO_NOTHING, null=True, related_name="tasks", db_index=False, db_constraint=False
    )
    """A task outlives its run: see `kept_run`. The id is always set; `null` makes joins outer ones."""
    run_id: UUID
    flow = models.ForeignKey(Flow, models.PROTECT, related_name="+", db_index=False)
    step = models.TextField()
    ticket = models.BigIntegerField()
    queue = models.ForeignKey(Queue, models.PROTECT, related_name="tasks", db_index=False)
    status = models.CharField(max_length=16, choices=choices(TaskStatus), default=TaskStatus.OPEN.value)
    reason = models.CharField(max_length=16, choices=choices(Reason))
    """The reason shown to everyone. On an audited node it is `check`, and only operators see `cause`."""
    cause = models.CharField(max_length=16, default="")
    node = models.TextField(default="")
    """The step's path without its item numbers, which is the path of its node."""
    drawn = models.BooleanField(default=False)
    passable = models.BooleanField(default=False)
    """Of a drawn step: a low enough threshold would have let it pass."""
    maker = models.CharField(max_length=32, default="")
    """On an audited node, the fingerprint of what made the proposal. See `review.quality.fingerprints`."""
    question = models.CharField(max_length=32, default="")
    """On a node with audits or reuse, a digest of the input."""
    overruled = models.BooleanField(default=False)
    """An operator has since replaced the step's output."""
    confidence = models.FloatField(null=True)
    priority = models.IntegerField(default=0)
    deadline = models.DateTimeField(null=True)
    rank = models.BigIntegerField()
    """Priority and deadline as one number, lowest first. Within a rank, the id orders by age."""
    created_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    claimed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    claimed_until = models.DateTimeField(null=True)
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    barred = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    """Whoever started the run, under `review.exclude_starter`."""
    excluded = models.TextField(default="", db_default="")
    """The users whom `review.exclude_deciders_of` keeps from it, each as `exclusion_mark` gives."""
    guest = models.CharField(max_length=LONGEST_ADDRESS, default="", db_default="")
    """The address of a person who may decide it without an account."""
    routing_problem = models.TextField(default="", db_default="")
    """Why it is in `OPERATORS_QUEUE`. It may quote the run's data."""
    quorum = models.SmallIntegerField(default=1)
    answers = models.SmallIntegerField(default=0)
    """How many pending answers it has, or had when it was settled."""
    disputed = models.BooleanField(default=False)
    settles_at = models.DateTimeField(null=True)
    """When the undo hold ends. It is set only while the task is decided and its step still waits."""
    summary = JSONTextField()
    """The starts of the `prompt`, the `content` and the `proposal`, so that lists load no big value."""
    prompt = JSONTextField()
    input = JSONTextField(null=True)
    output = JSONTextField(null=True)
    """The proposal."""
    error = JSONTextField(null=True)
    search_text = models.TextField(null=True)  # noqa: DJ001
    """The text that `review.tasks.search` matches. None until `search_backfill` reaches an older task."""

    BIG_FIELDS = ("prompt", "input", "output", "error", "search_text")
    RELATED = ("run", "flow", "queue", "claimed_by", "assignee")
    RUN_VALUES = ("run__input", "run__output", "run__shared_data")
    """Defer these with `RELATED`. They grow with the run, and few who read a task need them."""

    class Meta:
        default_permissions = ["view"]
        permissions = [
            ("decide_task", "Can decide the tasks of their own queues"),
            ("manage_task", "Can decide and assign the tasks of any queue"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["run", "step", "ticket"], name="task_question_unique"),
            models.CheckConstraint(
                condition=(IS_OPEN & IS_OPEN_ANYWHERE) | (~IS_OPEN & ~IS_OPEN_ANYWHERE),
                name="task_closed_at_set",
            ),
        ]
        indexes = [
            models.Index(fields=["rank", "id"], condition=IS_OPEN_ANYWHERE, name="task_open"),
            models.Index(fields=["queue", "rank", "id"], condition=IS_OPEN, name="task_open_by_queue"),
            models.Index(fields=["queue", "status", "id"], condition=~IS_OPEN, name="task_done_by_queue"),
            models.Index(fields=["flow", "node", "id"], condition=IS_DECIDED, name="task_decided_by_node"),
            models.Index(fields=["flow", "node", "id"], condition=models.Q(drawn=True), name="task_drawn"),
            models.Index(fields=["question"], condition=~models.Q(question=""), name="task_by_question"),
            models.Index(
                fields=["settles_at"], condition=models.Q(settles_at__isnull=False), name="task_held"
            ),
            models.Index(fields=["run"], condition=models.Q(search_text=None), name="task_unsearchable"),
        ]

    def __str__(self) -> str:
        return f"Task {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("review:task", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return self.status == TaskStatus.OPEN

    @property
    def is_approval(self) -> bool:
        return self.reason == Reason.APPROVAL

    @property
    def repeats(self) -> str | None:
        """Of an approval inside an agent: the step of the `once` call that it would repeat."""
        step: str | None = self.summary.get("repeats")
        return step

    @property
    def is_overdue(self) -> bool:
        return self.is_open and self.deadline is not None and self.deadline <= clock.now_datetime()

    @property
    def claimant_id(self) -> Any:
        """The id of the user whose claim is in force, or None."""
        in_force = (
            self.is_open and self.claimed_until is not None and self.claimed_until > clock.now_datetime()
        )
        return self.claimed_by_id if in_force else None

    @cached_property
    def decision(self) -> "Decision | None":
        """The decision that took effect."""
        decided = self.decisions.all() if self.status == TaskStatus.DECIDED else ()
        return next((each for each in decided if each.state == DecisionState.APPLIED), None)

    @property
    def kept_run(self) -> Run | None:
        """None once the run has been removed."""
        try:
            return self.run
        except Run.DoesNotExist:
            return None

    def reason_for(self, operator: bool) -> str:
        """Only operators learn why a step of an audited node came."""
        return (operator and self.cause) or self.reason

    @staticmethod
    def exclusion_mark(user_id: Any) -> str:
        return f"<{user_id}>"

    def excludes(self, user: Actor) -> bool:
        return self.exclusion_mark(user.pk) in self.excluded

    def is_answered_by(self, user: Actor) -> bool:
        given = self.decisions.all() if self.answers else ()
        return any(each.state == DecisionState.PENDING and each.is_by(user) for each in given)

    @property
    def successor(self) -> "Task | None":
        """The open task that asks about the same step, after a retry or a rerun."""
        tasks = Task.objects.filter(run=self.run_id, step=self.step, ticket__gt=self.ticket)
        return next((each for each in tasks.only("status") if each.is_open), None)


class RunText(models.Model):
    """The searchable text that a node's tasks in one queue show of their run. It is deleted with the run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    node = models.TextField()
    queue = models.CharField(max_length=LONGEST_NAME)
    upstream = models.TextField(default="")
    """Earlier steps' outputs, and the fields of the input that are never withheld from these reviewers."""
    shown_input = models.TextField(default="")
    withheld_input = models.TextField(default="")
    """The other fields, by whether a member of this queue alone may see them."""
    planned_queues = models.TextField(default="")
    """Each name is followed by a space. See `engine.runs.visibility.InputAudiences` for this and the next."""
    is_planned = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["run", "node", "queue"], name="run_text_unique")]

    def __str__(self) -> str:
        return f"Text of {self.node} in run {self.run_id}"


class Decision(models.Model):
    """An answer to a task: a person's, or the default that its deadline applied."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="decisions")
    queue = models.ForeignKey(Queue, models.PROTECT, related_name="+", db_index=False)
    flow = models.ForeignKey(Flow, models.PROTECT, related_name="+", db_index=False)
    """The task's queue and flow again, so that a history of either is a walk along one index."""
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="decisions", db_index=False
    )
    """None for a guest, for the deadline and for the command line."""
    guest = models.CharField(max_length=LONGEST_ADDRESS, default="", db_default="")
    """The address of the guest who made it."""
    by_deadline = models.BooleanField(default=False)
    bulk = models.BooleanField(default=False)
    """It was made for a whole selection, so it is no evidence that anybody judged this task."""
    simulated = models.BooleanField(default=False)
    """A program made it in a person's place, as the demo does."""
    reused_from = models.ForeignKey(
        Task, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    """The task whose decision it repeats, under `review.reuse`. No person saw this one."""
    revoked_at = models.DateTimeField(null=True)
    """Since then, it is neither reused nor learned from."""
    seconds = models.FloatField(null=True)
    """How long the person had the task before them, where that is known."""
    state = models.CharField(
        max_length=16, choices=choices(DecisionState), default=DecisionState.APPLIED.value
    )
    undo_until = models.DateTimeField(null=True)
    action = models.CharField(max_length=16, choices=choices(Action))
    created_at = models.DateTimeField()
    comment = JSONTextField(default=str)
    input = JSONTextField(null=True)
    output = JSONTextField(null=True)
    """What the person wrote. An accepted proposal is the task's `output`."""

    PUBLIC = (DecisionState.APPLIED.value, DecisionState.COUNTED.value)
    """The states in which all who read the task may see the decision."""

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=[by, "id"], name=f"decision_by_{by}") for by in ("user", "queue", "flow")
        ]

    def __str__(self) -> str:
        return f"{self.action} on task {self.task_id}"

    @property
    def final(self) -> Any:
        """The output that it gives the step, or the input that it approves. None for a retry or a reject."""
        if self.action == Action.ACCEPT:
            return self.task.input if self.task.is_approval else self.task.output
        if self.action == Action.EDIT:
            return self.input if self.task.is_approval else self.output
        return None

    @property
    def undo_seconds(self) -> float:
        """How much longer it can be undone."""
        if self.state != DecisionState.PENDING or not self.undo_until:
            return 0
        return max((self.undo_until - clock.now_datetime()).total_seconds(), 0)

    @property
    def author(self) -> str:
        """The user's name or the guest's address. Empty if no person made it."""
        return self.user.get_username() if self.user else self.guest

    def is_by(self, user: Actor) -> bool:
        return self.user_id is not None and self.user_id == user.pk


class TaskAttachment(models.Model):
    """An attachment in a task's own values, which its run held when the task opened."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="+", db_index=False)
    attachment = models.ForeignKey(Attachment, models.PROTECT, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["task", "attachment"], name="task_attachment_unique")]

    def __str__(self) -> str:
        return f"{self.task_id}: {self.attachment_id}"


class DecisionAttachment(models.Model):
    """An attachment that a person added in an answer."""

    decision = models.ForeignKey(Decision, models.CASCADE, related_name="+", db_index=False)
    attachment = models.ForeignKey(Attachment, models.PROTECT, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["decision", "attachment"], name="decision_attachment_unique")
        ]

    def __str__(self) -> str:
        return f"{self.decision_id}: {self.attachment_id}"

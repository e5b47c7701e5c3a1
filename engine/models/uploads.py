"""Files whose rows become runs, and batches of documents. Only `engine.uploads` writes them."""

from enum import StrEnum
from uuid import UUID, uuid4

from django.conf import settings
from django.db import models

from engine.models.attachments import Attachment
from engine.models.fields import JSONTextField, choices
from engine.models.flows import Flow, FlowVersion


class Stage(StrEnum):
    CHECKING = "checking"
    CHECKED = "checked"
    STARTING = "starting"
    STARTED = "started"
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"


class Upload(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    name = models.CharField(max_length=255)
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", db_index=False)
    version = models.ForeignKey(FlowVersion, models.CASCADE, related_name="+", db_index=False)
    """What the rows were checked against, and what they run."""
    pins = JSONTextField(null=True)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    options = JSONTextField(default=dict)
    documents = JSONTextField(null=True)
    """For a batch of documents, the input's `field` that gets each, and whether `repeats` run again."""
    stage = models.CharField(max_length=16, choices=choices(Stage), default=Stage.CHECKING.value)
    revision = models.IntegerField(default=0)
    """Counts the checks of the file. A check with an older revision writes nothing, and cannot be started."""
    due_at = models.FloatField(null=True)
    """When any runner should take over the checking, starting or cancelling, in Unix time."""
    report = JSONTextField(default=dict)
    good_rows = models.IntegerField(default=0)
    bad_rows = models.IntegerField(default=0)
    started_rows = models.IntegerField(default=0)
    first_run = models.UUIDField(null=True, db_index=True)
    """The runs' ids count up from this one, so runs need no column or index for their file."""

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="upload_due")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_confirmed(self) -> bool:
        return self.first_run is not None

    @property
    def is_cancelled(self) -> bool:
        """If so, the rows that have no run will never get one."""
        return self.stage in (Stage.CANCELLING, Stage.CANCELLED)

    def run_id(self, index: int) -> UUID:
        """The id of the run of the file's good row with this index."""
        assert self.first_run is not None
        return UUID(int=self.first_run.int + index)


class UploadPiece(models.Model):
    """Some of the file's bytes, where every host can read them, until its runs start."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    data = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"piece {self.pk}"


class UploadBlock(models.Model):
    """Some consecutive rows, checked. Their runs start in one transaction."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="blocks")
    rows = JSONTextField()
    """For each row, its line and why it is bad, or null. A bad row's or a document's cells may follow."""
    inputs = JSONTextField(null=True)
    """The JSON text of each good row, until it has a run."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"block {self.pk}"


class UploadAttachment(models.Model):
    """An attachment that the upload's sender may read. The row keeps it until the runs hold it."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="attachments", db_index=False)
    attachment = models.ForeignKey(Attachment, models.PROTECT, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["upload", "attachment"], name="upload_attachment_unique")
        ]

    def __str__(self) -> str:
        return f"{self.upload_id}: {self.attachment_id}"

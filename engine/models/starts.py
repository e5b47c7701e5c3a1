"""What a flow has already been started with. These rows outlive the runs, so pruning allows no repeat."""

from uuid import UUID

from django.db import models

from engine.models.flows import Flow, FlowVersion
from engine.models.uploads import Upload


class StartKey(models.Model):
    """An idempotency key that has been used. Erasure replaces it with a keyed digest."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=255)
    input_digest = models.CharField(max_length=32)
    """A digest of the input, or of a bulk start's list of inputs, as it was sent."""
    coerced_by = models.ForeignKey(FlowVersion, models.CASCADE, null=True, related_name="+", db_index=False)
    """Release 0.1.0 kept an input only as this version's schema had coerced it, so the digest is of that."""
    first_run = models.UUIDField(db_index=True)
    """The ids of a bulk start's runs count up from this one."""

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["flow", "key"], name="start_key_unique")]

    def __str__(self) -> str:
        return self.key

    def run_ids(self, count: int) -> list[UUID]:
        return [UUID(int=self.first_run.int + index) for index in range(count)]


class StartedFile(models.Model):
    """A file of rows or a document that was started. See `engine.uploads.repeats`."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    upload = models.ForeignKey(Upload, models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=255)
    bytes_digest = models.CharField(max_length=64, db_index=True)
    """Empty for a file from release 0.1.0, which kept only the rows."""
    rows_digest = models.CharField(max_length=32, db_index=True)
    started_at = models.DateTimeField()
    first_run = models.UUIDField(null=True, db_index=True)
    """A document's run, or the first of a file's runs. None if an earlier release did not keep that."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    @property
    def is_document(self) -> bool:
        """A document has no rows, and the start of its bytes' digest stands for theirs."""
        return self.rows_digest == self.bytes_digest[:32]

"""What the database knows of the storage of attachments. Only `engine.attachments` writes it."""

from uuid import UUID

from django.db import models


class StorageState(models.Model):
    """One row, which the first attachment makes."""

    id = models.SmallIntegerField(primary_key=True)
    token = models.UUIDField(help_text="The right storage has a file of this name.")
    checked_until = models.UUIDField(default=UUID(int=0), help_text="Where periodic removal goes on.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.token)


class UnusedFolder(models.Model):
    """The folder of an attachment that has no row yet, or no longer has one."""

    id = models.UUIDField(primary_key=True)
    writing = models.BooleanField(default=False, help_text="Whether its writer may still give it a row.")
    remove_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)

"""Which scoped token started a run. Other runs have no row here, so their starts pay nothing for it."""

from django.db import models

from engine.models.runs import Run


class TokenRun(models.Model):
    """It is inserted in the same transaction as its run."""

    run = models.OneToOneField(
        Run, models.CASCADE, primary_key=True, related_name="token_run", db_constraint=False
    )
    token = models.UUIDField()
    """The token's `engine.actors.ScopedToken.key`."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.run_id}: {self.token}"

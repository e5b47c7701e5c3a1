"""Users, their roles, their API tokens, and failed sign-ins."""

from collections.abc import Iterator
from typing import Any, ClassVar

from django.contrib.auth import models as auth
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from engine import audit_log
from engine.actors import SYSTEM, Actor
from engine.models import Flow


class Role(models.TextChoices):
    ADMIN = "admin", _("Admin")
    OPERATOR = "operator", _("Operator")
    REVIEWER = "reviewer", _("Reviewer")
    VIEWER = "viewer", _("Viewer")


class UserManager(auth.UserManager["User"]):
    def create_user(
        self, username: str, email: str | None = None, password: str | None = None, **fields: Any
    ) -> "User":
        user = self.model(username=self.model.normalize_username(username), email=email or "", **fields)
        user.set_password(password)
        user.save(using=self._db)
        return user

    @transaction.atomic
    def create_superuser(
        self, username: str, email: str | None = None, password: str | None = None, **fields: Any
    ) -> "User":
        user = self.create_user(username, email, password, **{**fields, "role": Role.ADMIN})
        user.record_event("user.added", by=SYSTEM)
        return user


class User(auth.AbstractUser):
    """Django's staff and superuser flags follow from the role, so that they can never disagree with it."""

    role = models.CharField(_("role"), max_length=16, choices=Role.choices, default=Role.VIEWER)
    session_epoch = models.PositiveIntegerField(default=0, db_default=0, editable=False)
    """Raising it ends every session that the user has."""

    objects: ClassVar[UserManager] = UserManager()

    @property
    def is_superuser(self) -> bool:  # type: ignore[override]
        return self.role == Role.ADMIN

    @property
    def is_staff(self) -> bool:  # type: ignore[override]
        return self.role == Role.ADMIN

    def access_summary(self) -> dict[str, Any]:
        """Everything that decides what the user may do, in the form that the audit log stores."""
        return {
            "name": self.get_username(),
            "role": str(self.role),
            "active": self.is_active,
            "queues": sorted(self.queues.values_list("name", flat=True)),
            "groups": sorted(self.groups.values_list("name", flat=True)),
            "permissions": sorted(self.user_permissions.values_list("codename", flat=True)),
        }

    def record_event(self, event: str, by: Actor) -> None:
        """Writes to the audit log that this user was added or deleted, with the access that they have."""
        summary = self.access_summary()
        access = {key: value for key, value in summary.items() if value and key not in ("name", "active")}
        audit_log.record(event, by, self.get_username(), **access)

    def get_session_auth_hash(self) -> str:
        return self._in_epoch(super().get_session_auth_hash())

    def get_session_auth_fallback_hash(self) -> Iterator[str]:
        return map(self._in_epoch, super().get_session_auth_fallback_hash())

    def _in_epoch(self, session_hash: str) -> str:
        return f"{session_hash}:{self.session_epoch}" if self.session_epoch else session_hash


class Token(models.Model):
    """Only a digest of the token is stored. `toolsnode_site.accounts.tokens` makes and checks them."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens", verbose_name=_("user"))
    label = models.CharField(_("label"), max_length=100, blank=True, help_text=_("What the token is for."))
    prefix = models.CharField(_("starts with"), max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    expires_at = models.DateTimeField(
        _("expires"), null=True, blank=True, help_text=_("Leave it empty for a token that does not expire.")
    )
    revoked_at = models.DateTimeField(_("revoked"), null=True, editable=False)
    form_key = models.UUIDField(null=True, unique=True, editable=False)
    """Names the admin form that made it, so that the same form sent again makes no second token."""

    scope_key = models.UUIDField(null=True, unique=True, editable=False)
    """Only a scoped token has one: see `engine.actors.ScopedToken`. It outlasts the token's flows."""
    flows = models.ManyToManyField(Flow, blank=True, related_name="+", verbose_name=_("flows"))
    events = models.TextField(_("events"), blank=True, default="", db_default="")
    """Their names, separated by spaces."""
    needs_operator = models.BooleanField(default=False, db_default=False, editable=False)
    """It is a scoped token of a user who could start runs, and works only while they still can."""

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return f"{self.prefix}…"


class SignInAttempt(models.Model):
    """A sign-in that has not succeeded. `toolsnode_site.accounts.throttle` counts them, by keyed digests."""

    origin = models.CharField(max_length=64, db_index=True)
    account = models.CharField(max_length=64)
    at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"attempt at {self.at}"

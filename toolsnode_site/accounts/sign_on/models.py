"""Which account belongs to which person at an identity provider."""

from django.conf import settings
from django.db import models

LONGEST_SUBJECT = 255


class Identity(models.Model):
    """A provider never gives a subject to another person, as it may an email address or a user name."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.CharField(max_length=LONGEST_SUBJECT)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_unique")]

    def __str__(self) -> str:
        return f"{self.subject} ({self.issuer})"

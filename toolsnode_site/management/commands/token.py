from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.utils import timezone

from engine.core.errors import printable
from toolsnode_site.management.acting import active_user
from toolsnode_site.models import Token
from toolsnode_site.tokens import issue

LONGEST_DAYS = 36_500


class Command(BaseCommand):
    help = "Prints a new API token for a user. Revoke one in the admin."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        create = parser.add_subparsers(required=True, dest="action").add_parser("create", help="make a token")
        create.add_argument("name", help="the user")
        create.add_argument("--label", default="", help="what the token is for")
        create.add_argument("--days", type=int, help="days until it expires; never by default")

    def handle(self, *args: Any, name: str, label: str, days: int | None, **options: Any) -> None:
        if days is not None and not 1 <= days <= LONGEST_DAYS:
            raise CommandError(f"--days must be from 1 to {LONGEST_DAYS:,}.")
        expires_at = timezone.now() + timedelta(days=days) if days else None
        token = Token(user=active_user(name), label=printable(label), expires_at=expires_at)
        try:
            token.clean_fields(exclude=["prefix", "digest"])
        except ValidationError as error:
            raise CommandError(f"--label: {error.messages[0]}") from None
        self.stdout.write(issue(token))

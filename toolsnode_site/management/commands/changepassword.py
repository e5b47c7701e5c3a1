"""Replaces Django's command, which logs nothing and would overwrite changes made during its prompt."""

from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from engine.actors import SYSTEM
from toolsnode_site.accounts.changes import require_passwords, set_password
from toolsnode_site.management.acting import named_user


class Command(BaseCommand):
    help = "Sets a user's password, which ends their sessions."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the user")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        user = named_user(name)
        require_passwords(user)
        try:
            password, again = getpass("Password: "), getpass("Again: ")
        except EOFError:
            raise CommandError("Give the new password twice.") from None
        if password != again:
            raise CommandError("The two passwords differ.")
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        set_password(user, password, by=SYSTEM)
        self.stderr.write(f"Changed the password of {user}.", str)

import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from review.models import DEFAULT_QUEUE
from toolsnode_site.accounts.changes import add_user
from toolsnode_site.models import Role


class Command(BaseCommand):
    help = "Adds a user. Change or deactivate one in the admin."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(required=True, dest="action").add_parser("add", help="add a user")
        add.add_argument("name")
        add.add_argument("--role", required=True, choices=Role.values)
        about = f"a queue to join; may be repeated. A reviewer who is given none joins {DEFAULT_QUEUE}"
        add.add_argument("--queue", action="append", default=[], help=about)
        add.add_argument("--password-stdin", action="store_true", help="read the password's line from stdin")

    def handle(self, *args: Any, name: str, role: str, queue: list[str], **options: Any) -> None:
        password = _read_password() if options["password_stdin"] else _ask_password()
        queues = queue or ([DEFAULT_QUEUE] if role == Role.REVIEWER else [])
        add_user(name, role, password, queues)
        self.stderr.write(f"Added {name} as {role}.", str)
        if role == Role.REVIEWER:
            self.stderr.write(f"They get the tasks of these queues only: {', '.join(queues)}.", str)
        if not settings.TOOLSNODE_PASSWORDS:
            self.stderr.write("Passwords are turned off, so this user can only use tokens.", str)
            return
        if password is None:
            self.stderr.write(f"No password is set. To sign in, run: toolsnode changepassword {name}", str)
            return
        try:
            validate_password(password)
        except ValidationError as error:
            self.stderr.write(f"Warning: {' '.join(error.messages)}", self.style.WARNING)


def _read_password() -> str:
    try:
        password = sys.stdin.buffer.readline().decode().rstrip("\r\n")
    except UnicodeDecodeError:
        raise CommandError("The password on standard input is not UTF-8 text.") from None
    if not password:
        raise CommandError("The password on standard input is empty.")
    return password


def _ask_password() -> str | None:
    if not (settings.TOOLSNODE_PASSWORDS and sys.stdin.isatty()):
        return None
    password = getpass("Password (empty for a user of tokens only): ")
    if password and password != getpass("Again: "):
        raise CommandError("The two passwords differ.")
    return password or None

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from toolsnode_site.operations.moving import move_database
from toolsnode_site.settings.home import DEMO_RECORD, DEMO_TOOLS


class Command(BaseCommand):
    help = "Copies a stopped embedded installation into the empty database in DATABASE_URL."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("home", type=Path, help="the embedded installation's TOOLSNODE_HOME")

    def handle(self, *args: Any, home: Path, **options: Any) -> None:
        if not settings.TOOLSNODE_CLUSTER:
            raise CommandError("Set DATABASE_URL and REDIS_URL to those of the cluster to move to.")
        self.stdout.write(json.dumps(move_database(home)))
        self.stderr.write(f"Moved. {home} is kept as a backup, and now refuses to serve.", str)
        key = home / "secret_key"
        if key.is_file() and key.read_text().strip() != settings.SECRET_KEY:
            self.stderr.write(f"TOOLSNODE_SECRET_KEY is not the key in {key}: users must sign in again.", str)
        if (home / DEMO_RECORD).exists() and DEMO_TOOLS not in settings.TOOLSNODE_TOOLS:
            self.stderr.write(f"The demo's flows need {DEMO_TOOLS} in TOOLSNODE_TOOLS.", str)

import json
import sqlite3
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from engine.attachments.backends import Backend
from engine.attachments.copying import move_from
from toolsnode_site.operations.database import prepare_database, refuse_moved_home
from toolsnode_site.operations.moving import move_database
from toolsnode_site.operations.moving_attachments import backend_at, move_attachments
from toolsnode_site.settings.home import DEMO_RECORD, DEMO_TOOLS


class Command(BaseCommand):
    help = (
        "Copies a stopped embedded installation into the empty database in DATABASE_URL, and its attachments "
        "into TOOLSNODE_STORAGE_URL. Without a home, it moves only the attachments."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("home", type=Path, nargs="?", help="the embedded installation's TOOLSNODE_HOME")
        parser.add_argument(
            "--from-storage", metavar="URL", help="where the attachments are (HOME/attachments)"
        )
        parser.add_argument("--allow-missing", action="store_true", help="go on although files are lost")

    def handle(
        self, *args: Any, home: Path | None, from_storage: str | None, allow_missing: bool, **options: Any
    ) -> None:
        if home is not None:
            source = backend_at(from_storage or str(home.absolute() / "attachments"), "--from-storage")
            self._move_installation(home, source, allow_missing)
        elif from_storage:
            source = backend_at(from_storage, "--from-storage")
            refuse_moved_home()
            prepare_database()
            self.stdout.write(json.dumps(move_from(source, allow_missing=allow_missing).counts()))
        else:
            raise CommandError("Name the embedded installation's HOME, or --from-storage URL.")

    def _move_installation(self, home: Path, source: Backend, allow_missing: bool) -> None:
        def copy_attachments(database: sqlite3.Connection) -> None:
            counts = move_attachments(database, source, allow_missing=allow_missing).counts()
            if any(counts.values()):
                self.stderr.write(f"Attachments: {json.dumps(counts)}", str)

        if not settings.TOOLSNODE_CLUSTER:
            raise CommandError("Set DATABASE_URL and REDIS_URL to those of the cluster to move to.")
        self.stdout.write(json.dumps(move_database(home, copy_attachments)))
        self.stderr.write(f"Moved. {home} is kept as a backup, and now refuses to serve.", str)
        key = home / "secret_key"
        if key.is_file() and key.read_text().strip() != settings.SECRET_KEY:
            self.stderr.write(f"TOOLSNODE_SECRET_KEY is not the key in {key}: users must sign in again.", str)
        if (home / DEMO_RECORD).exists() and DEMO_TOOLS not in settings.TOOLSNODE_TOOLS:
            self.stderr.write(f"The demo's flows need {DEMO_TOOLS} in TOOLSNODE_TOOLS.", str)

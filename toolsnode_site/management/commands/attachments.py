import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from engine.attachments.copying import back_up
from toolsnode_site.operations.moving_attachments import backend_at


class Command(BaseCommand):
    help = "Backs up the attachments. It can run beside the servers, and copies only what is new."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        copy = parser.add_subparsers(dest="action", required=True).add_parser("copy", help=self.help)
        copy.add_argument("url", help="a folder, or s3://BUCKET/PREFIX")
        copy.add_argument("--allow-missing", action="store_true", help="succeed although files are lost")

    def handle(self, *args: Any, url: str, allow_missing: bool, **options: Any) -> None:
        result = back_up(backend_at(url, "The place to copy to"))
        self.stdout.write(json.dumps(result.counts()))
        if not allow_missing:
            result.refuse_missing()

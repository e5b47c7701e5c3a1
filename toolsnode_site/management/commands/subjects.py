import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from engine.subjects.backfilling import backfill_subjects


class Command(BaseCommand):
    help = "Gives each of a flow's runs that has no subject the one that the current version would."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow")

    def handle(self, *args: Any, flow: str, **options: Any) -> None:
        found, lacking = backfill_subjects(flow)
        self.stdout.write(json.dumps({"given_a_subject": found, "still_without": lacking}))

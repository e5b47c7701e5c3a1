from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from toolsnode_site.demo.accounts import set_up_users
from toolsnode_site.demo.feeder import Feeder
from toolsnode_site.demo.flows import set_up_flows
from toolsnode_site.demo.receipts import Receipts
from toolsnode_site.demo.simulation import Simulation
from toolsnode_site.models import Role
from toolsnode_site.server import address, listen, serve


class Command(BaseCommand):
    help = "Sets up example flows and users, serves them, and feeds sample runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="8000 by default; 0 picks a free one")

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        # First, so that a second demo on the same port does not change the first one's password.
        listener = listen("127.0.0.1", port)
        self.stderr.write(f"Setting up the demo in {settings.TOOLSNODE_HOME}", str)
        flows, foreign = set_up_flows()
        for name in foreign:
            self.stderr.write(f"The flow '{name}' is not the demo's own, so it is left alone.", str)
        users, password = set_up_users()
        feeder = Feeder(flows, users[Role.OPERATOR])
        simulation = Simulation.set_up(users[Role.OPERATOR])
        receipts = Receipts(users[Role.OPERATOR])
        self.stderr.write(
            receipts.obstacle or f"Receipts to drop at /files/documents/ will be in {receipts.folder}", str
        )

        def ready() -> None:
            simulation.start()
            feeder.start()
            receipts.start()
            names = ", ".join(user.username for user in users.values())
            self.stdout.write(f"\nAddress:  {address(listener)}\nUsers:    {names}\nPassword: {password}\n\n")
            self.stdout.flush()

        try:
            serve(listener, ready)
        finally:
            feeder.stop()
            receipts.stop()
            simulation.stop()

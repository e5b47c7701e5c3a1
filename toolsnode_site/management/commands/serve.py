from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from toolsnode_site.server import address, listen, serve


class Command(BaseCommand):
    help = "Serves the pages and the API. In embedded mode it also executes runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
        parser.add_argument("--port", type=int, default=8000, help="8000 by default; 0 picks a free one")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        listener = listen(host, port)
        mode = "cluster mode" if settings.TOOLSNODE_CLUSTER else f"embedded, in {settings.TOOLSNODE_HOME}"
        serve(listener, lambda: self.stderr.write(f"ToolsNode is at {address(listener)} ({mode})", str))

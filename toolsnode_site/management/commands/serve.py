from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from toolsnode_site.server import address, listen, serve
from toolsnode_site.server_pool import ServerPool


class Command(BaseCommand):
    help = "Serves the pages and the API. In embedded mode it also executes runs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
        parser.add_argument("--port", type=int, default=8000, help="8000 by default; 0 picks a free one")
        parser.add_argument(
            "--processes", type=int, default=1, metavar="N", help="how many share the port (1; cluster mode)"
        )

    def handle(self, *args: Any, host: str, port: int, processes: int, **options: Any) -> None:
        if processes < 1:
            raise CommandError("--processes must be 1 or more.")
        if processes > 1 and not settings.TOOLSNODE_CLUSTER:
            raise CommandError(
                "Several processes need cluster mode: set DATABASE_URL and REDIS_URL. "
                "Embedded mode is one process, which passes its wake-ups and live updates in memory."
            )
        listener = listen(host, port)
        mode = "cluster mode" if settings.TOOLSNODE_CLUSTER else f"embedded, in {settings.TOOLSNODE_HOME}"
        if processes > 1:
            mode += f", {processes} processes"

        def ready() -> None:
            self.stderr.write(f"ToolsNode is at {address(listener)} ({mode})", str)

        if processes > 1:
            ServerPool(listener, processes).run(ready)
        else:
            serve(listener, ready)

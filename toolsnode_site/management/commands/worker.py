from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection


class Command(BaseCommand):
    help = "Execute runs as django-rq jobs (cluster mode). A worker process that dies is replaced."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--processes", type=int, default=1, metavar="N", help="how many workers (1)")

    def handle(self, *args: Any, processes: int, **options: Any) -> None:
        if not settings.TOOLSNODE_CLUSTER:
            raise CommandError(
                "Workers need cluster mode: set DATABASE_URL and REDIS_URL. "
                "In embedded mode, `serve` executes runs."
            )
        if processes < 1:
            raise CommandError("--processes must be 1 or more.")
        import django_rq

        from engine.runner.worker import BatchWorker
        from engine.runner.worker_pool import BatchWorkerPool

        # The workers are forked, and must not share this process's connections.
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]
        queue = django_rq.get_queue()
        pool = BatchWorkerPool([queue], queue.connection, num_workers=processes, worker_class=BatchWorker)
        self.stderr.write(
            f"Starting {processes} worker process{'es' if processes > 1 else ''}.", lambda text: text
        )
        pool.start(logging_level="WARNING")

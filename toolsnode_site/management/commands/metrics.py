from typing import Any

from django.core.management import BaseCommand

from toolsnode_site.operations.gauges import all_metrics


class Command(BaseCommand):
    help = "Print the metrics of all workers in Prometheus's text format."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(all_metrics().decode())

import psutil

from tests.review.browser_queue import BrowserQueue

COPIES, SIZE = 4000, 20_000
COPY = f"""
from review.models import Decision
[decision] = Decision.objects.values()
Decision.objects.bulk_create((Decision(**decision | {{"id": None}}) for _ in range({COPIES - 1})))
"""


def test_an_export_waits_for_a_slow_reader_instead_of_filling_the_servers_memory(deploy):
    site = deploy("embedded")
    bench = BrowserQueue(site, None)
    [task] = bench.start({"text": "x" * SIZE})
    bench.api.decide(task)
    site.cli("shell", "-c", COPY)
    server = psutil.Process(site.server.pid)
    before = server.memory_info().rss

    with site.api("viewer").stream("GET", "/decisions/export?format=jsonl") as stalled:
        with bench.api.stream("GET", "/decisions/export?format=jsonl") as abandoned:
            next(abandoned.iter_bytes())
        # By the time that a second reader has had it all, the first's would have been written too.
        with bench.api.stream("GET", "/decisions/export?format=jsonl") as whole:
            assert sum(piece.count(b"\n") for piece in whole.iter_bytes()) == COPIES
        grown = server.memory_info().rss - before
        size = sum(map(len, stalled.iter_bytes()))

    assert size > 3 * COPIES * SIZE
    assert grown < size / 4
    assert "Traceback" not in site.server.output

"""The memory that a run takes to read a long PDF: `python -m benchmarks.long_pdf [--scanned 300]`."""

import argparse
import random
import time
from contextlib import suppress

import psutil
from PIL import Image, ImageDraw, ImageFont

from benchmarks.cluster import cluster
from tests.support import documents

FLOW = """
name: long
nodes: {read: {tool: read_document, timeout: 14400}}
output: {pages: "{{ read.pages | length }}", last: "{{ read.pages[-1].lines[0].text }}"}
"""
WORDS = ["invoice", "amount", "delivery", "the", "of", "payment", "goods", "within", "thirty", "days", "and"]
LINES = 40
LIMIT_MEGABYTES = 500


def texts(number):
    """A heading and 40 lines, each with its place in points."""
    chance = random.Random(number)
    rows = [f"Page {number}", *(" ".join(chance.choices(WORDS, k=11)) for _ in range(LINES))]
    return [(row, 30, 40 + 13 * index) for index, row in enumerate(rows)]


def scan(number):
    """The page with as many pixels as A4 has at 300 dots an inch."""
    image = Image.new("L", (2480, 3508), "white")
    scale = image.width / documents.WIDTH
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(8 * scale)
    for text, x, y in texts(number):
        draw.text((x * scale, y * scale), text, font=font, anchor="ls")
    return image


def megabytes(process):
    """The memory of a process and all below it. A page that several processes share is split among them."""
    parent, total = psutil.Process(process.pid), 0
    for each in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += each.memory_full_info().pss
    return total / 1e6


def measure(title, pages, data):
    """Returns the peak of all the site's processes together. PostgreSQL and Redis are not counted."""
    with cluster() as site:
        api = site.api()
        api.publish(FLOW)
        reference = api.post("/attachments", files={"file": ("long.pdf", data)}).raise_for_status().json()
        idle, began = megabytes(site.runner), time.monotonic()
        run, workers, web = api.start("long", {"document": reference}), 0, 0
        ended = "SELECT 1 FROM engine_run WHERE status NOT IN ('queued', 'running')"
        while not site.db.execute(ended).fetchone():
            workers, web = max(workers, megabytes(site.runner)), max(web, megabytes(site.server))
            time.sleep(0.05)
        seconds, run = time.monotonic() - began, api.run(run)
        assert run["output"] == {"pages": pages, "last": f"Page {pages}"}, run
    print(
        f"{title}: {pages} pages, {len(data) / 1e6:.1f} MB, in {seconds:.1f} s."
        f" Worker and readers: at most {workers:.0f} MB, {idle:.0f} MB before."
        f" Web process: {web:.0f} MB. Together: {workers + web:.0f} MB."
    )
    return workers + web


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--typed", type=int, default=300, help="pages with their own text")
    parser.add_argument("--scanned", type=int, default=10, help="pages that need OCR, at some seconds each")
    options, peaks = parser.parse_args(), []
    if count := options.typed:
        pages = ({"content": documents.written(texts(n), size=8)} for n in range(1, count + 1))
        peaks.append(measure("Own text", count, documents.pdf_of(pages)))
    if count := options.scanned:
        peaks.append(
            measure("Scanned", count, documents.pdf_of({"image": scan(n)} for n in range(1, count + 1)))
        )
    if max(peaks, default=0) >= LIMIT_MEGABYTES:
        raise SystemExit(f"That is over {LIMIT_MEGABYTES} MB.")


if __name__ == "__main__":
    main()

"""The web process's memory while a large attachment goes up and down: `python -m benchmarks.attachments`."""

import argparse
import hashlib
import os
import re
import time
from pathlib import Path

from benchmarks.cluster import cluster

MEGABYTE = 1_000_000
MOST_GROWTH_MB = 50


def megabytes(pid, field):
    """`VmRSS` is what the process has now, and `VmHWM` the most that it has had."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / MEGABYTE


def round_trip(api, path):
    """The seconds up and down. The reader stalls at first, so that the server has to wait for it."""
    began = time.monotonic()
    with path.open("rb") as file:
        reference = api.post("/attachments", files={"file": file}).raise_for_status().json()
    up, received = time.monotonic() - began, hashlib.sha256()
    with api.stream("GET", f"/attachments/{reference['attachment']}") as response:
        time.sleep(1)
        began = time.monotonic()
        for piece in response.iter_raw():
            received.update(piece)
    down = time.monotonic() - began
    with path.open("rb") as file:
        assert received.digest() == hashlib.file_digest(file, "sha256").digest()
    return up, down


def measure(site, size):
    """By how many megabytes the web process grows at most, and the seconds up and down."""
    api, pid, path = site.api(), site.server.pid, site.folder / "large.bin"
    path.write_bytes(b"warm up")
    round_trip(api, path)
    with path.open("wb") as file:
        file.writelines(os.urandom(MEGABYTE) for _ in range(size))
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets VmHWM.
    before = megabytes(pid, "VmRSS")
    up, down = round_trip(api, path)
    return megabytes(pid, "VmHWM") - before, up, down


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    size = parser.parse_args().megabytes
    with cluster() as site:
        growth, up, down = measure(site, size)
    print(f"{size} MB up in {up:.1f} s and down in {down:.1f} s; the web process grew by {growth:.0f} MB")
    assert growth < MOST_GROWTH_MB


if __name__ == "__main__":
    main()

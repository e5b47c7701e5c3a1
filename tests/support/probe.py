import json
import os
from pathlib import Path


class Probe:
    """What the test tools did, and the gates that they wait at: files, outside the product."""

    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ["TEST_PROBE"])
        self.folder.mkdir(exist_ok=True)
        self._calls = self.folder / "calls.jsonl"
        self._calls.touch()

    def record(self, **call):
        with self._calls.open("ab", buffering=0) as file:
            file.write(json.dumps(call).encode() + b"\n")

    def calls(self, key=None, *, run=None):
        """Oldest first. Each has key, run, input, attempt, idempotency_key and pid."""
        calls = map(json.loads, self._calls.read_text().split("\n")[:-1])
        return [c for c in calls if key in (None, c["key"]) and (run is None or c["run"] == str(run))]

    def count(self, key=None, *, run=None):
        return len(self.calls(key, run=run))

    def open(self, gate):
        (self.folder / f"{gate}.gate").touch()

    def is_open(self, gate):
        return (self.folder / f"{gate}.gate").exists()

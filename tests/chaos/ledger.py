"""What the tools really did, read from the file that they append to, outside the product."""

import json
import threading
from collections import defaultdict

import psutil


class Ledger:
    def __init__(self, probe):
        self._path, self._offset, self._lock = probe.folder / "calls.jsonl", 0, threading.Lock()
        self._entries = defaultdict(list)
        self._pids = []

    def catch_up(self):
        """Returns how many entries there are."""
        with self._lock, self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file.read().split(b"\n")[:-1]:
                self._offset += len(line) + 1
                entry = json.loads(line)
                self._entries[entry["run"], entry["key"]].append(entry)
                self._pids.append(entry["pid"])
            return len(self._pids)

    def of(self, run, key, step=None):
        return [entry for entry in list(self._entries.get((run, key), ())) if step in (None, entry["step"])]

    def writers_since(self, count):
        self.catch_up()
        return set(self._pids[count:])

    def may_yet_charge(self, run, step):
        """Whether a process that still exists is in the middle of the step's charge."""
        ended = {entry["receipt"] for entry in self.of(run, "charge ended")}
        begun = self.of(run, "charge begun", step)
        return any(entry["receipt"] not in ended and _exists(entry["pid"]) for entry in begun)


def _exists(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

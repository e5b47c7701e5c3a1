"""The folder that holds an embedded installation. Several processes may start on it at once."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from django.core.files import locks

DEMO_RECORD = "demo.json"
"""The file in the home that lists the demo's users. While it exists, `DEMO_TOOLS` is loaded."""
DEMO_TOOLS = "toolsnode_site.demo.tools"


def make_home(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"TOOLSNODE_HOME: cannot make {home}: {error.strerror}.") from None
    if not os.access(home, os.W_OK):
        raise ImproperlyConfigured(f"TOOLSNODE_HOME: cannot write to {home}.")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Takes the file's lock, waiting for any other process. The lock is released if its process dies."""
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        locks.lock(file, locks.LOCK_EX)
        yield


def stored_secret_key(home: Path) -> str:
    """The home's key, readable by its owner alone. The first process to ask makes it."""
    path = home / "secret_key"
    with locked(path):
        if not path.read_text().strip():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()

"""The product's settings, without the slow password hash and the waits for the disk."""

from toolsnode_site.settings import *  # noqa: F403
from toolsnode_site.settings import DATABASES, TOOLSNODE_CLUSTER, TOOLSNODE_HOME

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

if not TOOLSNODE_CLUSTER:
    # A file, since the runner's threads each open a connection of their own.
    DATABASES["default"]["TEST"] = {"NAME": TOOLSNODE_HOME / "test.sqlite3"}
    # Waiting for the disk guards only against a power cut. A killed process loses nothing without it.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

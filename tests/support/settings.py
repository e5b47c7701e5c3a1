"""The product's settings, with a password hash that takes no time."""

from toolsnode_site.settings import *  # noqa: F403
from toolsnode_site.settings import DATABASES, TOOLSNODE_CLUSTER, TOOLSNODE_HOME

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

if not TOOLSNODE_CLUSTER:
    # A file, since the runner's threads each open a connection of their own.
    DATABASES["default"]["TEST"] = {"NAME": TOOLSNODE_HOME / "test.sqlite3"}

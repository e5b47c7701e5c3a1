"""Settings of the sign-in throttle, of pruning, and of the sizes of a list's page and a zipped folder."""

from toolsnode_site.settings import environment
from toolsnode_site.settings.base import TOOLSNODE_HTTPS

TOOLSNODE_SIGN_IN_ATTEMPTS = environment.integer("TOOLSNODE_SIGN_IN_ATTEMPTS", default=10)
TOOLSNODE_SIGN_IN_SECONDS = environment.integer("TOOLSNODE_SIGN_IN_SECONDS", default=600)
TOOLSNODE_PROXIES = environment.integer("TOOLSNODE_PROXIES", default=1 if TOOLSNODE_HTTPS else 0)
TOOLSNODE_KEEP_RUNS_DAYS = environment.integer("TOOLSNODE_KEEP_RUNS_DAYS", default=None)
TOOLSNODE_MAX_PAGE_BYTES = environment.integer("TOOLSNODE_MAX_PAGE_BYTES", default=16 * 1024 * 1024)
TOOLSNODE_MAX_ARCHIVE_BYTES = environment.integer("TOOLSNODE_MAX_ARCHIVE_BYTES", default=8 * 1024 * 1024)

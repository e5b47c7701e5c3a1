"""Settings of the sign-in throttle and of pruning."""

from toolsnode_site.settings import environment
from toolsnode_site.settings.base import TOOLSNODE_HTTPS

TOOLSNODE_SIGN_IN_ATTEMPTS = environment.integer("TOOLSNODE_SIGN_IN_ATTEMPTS", default=10)
TOOLSNODE_SIGN_IN_SECONDS = environment.integer("TOOLSNODE_SIGN_IN_SECONDS", default=600)
TOOLSNODE_PROXIES = environment.integer("TOOLSNODE_PROXIES", default=1 if TOOLSNODE_HTTPS else 0)
TOOLSNODE_KEEP_RUNS_DAYS = environment.integer("TOOLSNODE_KEEP_RUNS_DAYS", default=None)

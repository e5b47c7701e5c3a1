"""Settings of the sign-in throttle and of pruning."""

import environ

from toolsnode_site.settings.base import TOOLSNODE_HTTPS

_env = environ.Env()

TOOLSNODE_SIGN_IN_ATTEMPTS = _env.int("TOOLSNODE_SIGN_IN_ATTEMPTS", default=10)
TOOLSNODE_SIGN_IN_SECONDS = _env.int("TOOLSNODE_SIGN_IN_SECONDS", default=600)
TOOLSNODE_PROXIES = _env.int("TOOLSNODE_PROXIES", default=1 if TOOLSNODE_HTTPS else 0)
TOOLSNODE_KEEP_RUNS_DAYS = _env.int("TOOLSNODE_KEEP_RUNS_DAYS", default=None)

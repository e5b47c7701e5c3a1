"""Settings of the inbox."""

import environ

_env = environ.Env()

TOOLSNODE_CLAIM_SECONDS = _env.float("TOOLSNODE_CLAIM_SECONDS", default=120.0)

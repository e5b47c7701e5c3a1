"""Settings of the inbox."""

from toolsnode_site.settings import environment

TOOLSNODE_CLAIM_SECONDS = environment.decimal("TOOLSNODE_CLAIM_SECONDS", default=120.0)
TOOLSNODE_GUEST_LINK_DAYS = environment.decimal("TOOLSNODE_GUEST_LINK_DAYS", default=7.0)

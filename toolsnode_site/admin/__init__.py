"""The admin's pages for accounts."""

from toolsnode_site.admin import tokens, users

__all__ = ["tokens", "users"]

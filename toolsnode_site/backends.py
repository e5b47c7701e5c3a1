"""The authentication backend. Stored sessions hold its import path, so it must not move."""

from typing import Any

from asgiref.sync import sync_to_async
from django.contrib.auth.backends import ModelBackend

from toolsnode_site.accounts.roles import GRANTS
from toolsnode_site.models import Role


class RoleBackend(ModelBackend):
    """The role alone settles the product's own permissions, with no query.

    Any other permission, such as one that a tool requires, comes from the user's groups and grants.
    """

    def has_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        if perm in GRANTS[Role.ADMIN]:
            return bool(user_obj.is_active) and perm in GRANTS.get(user_obj.role, ())
        return super().has_perm(user_obj, perm, obj)

    async def ahas_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        return await sync_to_async(self.has_perm)(user_obj, perm, obj)

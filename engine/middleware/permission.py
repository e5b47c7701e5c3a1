"""Refuses a tool to the runs of users who lack its `permission`."""

from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError, ToolsNodeError
from engine.core.values import JsonObject
from engine.runtime.batching import Batcher


class RequirePermission:
    """Checks each attempt, so revoking a permission also stops runs under way.

    A run with no starter passes.
    """

    def __init__(self, tool: str, permission: str) -> None:
        self._tool, self._permission = tool, permission
        split_permission(permission)

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        if context.user_id is not None and not await _checks.ask((context.user_id, self._permission)):
            raise ToolError(
                f"The tool '{self._tool}' needs the permission '{self._permission}', which the user who "
                "started this run does not have. An admin can grant it.",
                retryable=False,
                kind="permission",
            )
        return await next_fn(node, input_data, context)


def split_permission(permission: str) -> tuple[str, str]:
    app_label, _, codename = permission.partition(".")
    if not (0 < len(app_label) <= 100 and 0 < len(codename) <= 100):
        raise ToolsNodeError(f"'{permission}' is not a permission. Write it as app_label.codename.")
    return app_label, codename


def declare_permission(permission: str) -> None:
    """Makes the permission grantable in the admin, if no app declares it."""
    app_label, codename = split_permission(permission)
    if not Permission.objects.filter(content_type__app_label=app_label, codename=codename).exists():
        kind, _ = ContentType.objects.get_or_create(app_label=app_label, model="tool")
        name = f"Can use tools that need {permission}"
        Permission.objects.get_or_create(content_type=kind, codename=codename, defaults={"name": name})


def _check_all(requests: list[tuple[Any, str]]) -> list[bool]:
    users: dict[Any, Any] = get_user_model()._default_manager.in_bulk({user for user, _ in requests})
    allowed = {
        (user, permission): user in users and users[user].is_active and users[user].has_perm(permission)
        for user, permission in set(requests)
    }
    for permission in {permission for (_, permission), verdict in allowed.items() if not verdict}:
        declare_permission(permission)  # The tool may be newer than the last migration.
    return [allowed[request] for request in requests]


_checks = Batcher(_check_all)

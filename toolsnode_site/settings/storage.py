"""Where attachments are stored."""

from typing import Any

from django.conf import global_settings

from toolsnode_site.settings.mode import TOOLSNODE_HOME

STORAGES: dict[str, dict[str, Any]] = {
    **global_settings.STORAGES,
    "attachments": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {
            "location": TOOLSNODE_HOME / "attachments",
            "file_permissions_mode": 0o600,
            "directory_permissions_mode": 0o700,
        },
    },
}

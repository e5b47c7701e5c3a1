"""Copies an embedded installation's attachments into the cluster's storage."""

import sqlite3
from typing import cast
from uuid import UUID

from django.core.files.storage import storages

from engine.attachments.backends import Backend, configured_backend
from engine.attachments.copying import Copied, copy_files
from engine.attachments.storage_identity import mark_storage
from engine.models import Attachment
from toolsnode_site.settings.storage import storage_config


def backend_at(url: str, name: str) -> Backend:
    return cast(Backend, storages.create_storage(storage_config(url, name)))


def move_attachments(database: sqlite3.Connection, source: Backend, *, allow_missing: bool) -> Copied:
    stored = database.execute("SELECT id, name, size, sha256 FROM engine_attachment")
    rows = (Attachment(id=UUID(id), name=name, size=size, sha256=sha256) for id, name, size, sha256 in stored)
    result = copy_files(rows, source, configured_backend(), reread=True)
    if not allow_missing:
        result.refuse_missing()
    for (token,) in database.execute("SELECT token FROM engine_storagestate"):
        mark_storage(configured_backend(), UUID(token))
    return result

"""Ties a database to the storage that holds its files.

With its first attachment, the database gets a random token, and the storage a file of that name. A process
that lacks the file has another storage: a folder on another host, or a volume that is not mounted.
"""

import hashlib
from io import BytesIO
from uuid import UUID, uuid4

from engine.attachments.backends import Backend, configured_backend, read_small_file
from engine.attachments.storage_errors import WrongStorage, storage_failures
from engine.models import StorageState
from engine.runtime import clock
from engine.sql.database_identity import actual_identity

_LEASE = "removal-lease"
_LEASE_SECONDS = 24 * 3600
_RENEW_SECONDS = 3600


def storage_token() -> UUID | None:
    """None until the installation stores its first attachment."""
    return StorageState.objects.values_list("token", flat=True).first()


def mark_storage(backend: Backend, token: UUID) -> None:
    with storage_failures():
        backend.save(_marker(token), BytesIO(b"This storage holds a ToolsNode database's attachments.\n"))


def checked_backend() -> Backend:
    """The configured storage, or `StorageUnavailable`. The first call in an installation adopts it."""
    backend = configured_backend()
    if (token := storage_token()) is None:
        mark_storage(backend, token := uuid4())
        token = StorageState.objects.get_or_create(id=1, defaults={"token": token})[0].token
    with storage_failures():
        if read_small_file(backend, _marker(token)) is None:
            raise WrongStorage
    return backend


def check_storage() -> None:
    """Raises `StorageUnavailable`, unless the storage is the right one or has never been used."""
    if storage_token() is not None:
        checked_backend()


def take_removal_lease(backend: Backend) -> bool:
    """Whether this database may delete files: no other has done that job in this storage for a day.

    A copy of the database, as from a trial restore, has the same token, but does not know which files the
    original still needs. While the original runs it keeps the lease, so the copy deletes nothing.
    """
    own, now = hashlib.sha256(actual_identity().encode()).hexdigest(), clock.now()
    with storage_failures():
        holder, _, renewed = (read_small_file(backend, _LEASE) or b"").decode().partition(" ")
        age = now - float(renewed or 0)
        if age > (_RENEW_SECONDS if holder == own else _LEASE_SECONDS):
            backend.save(_LEASE, BytesIO(f"{own} {now}".encode()))
            return True
    return holder == own


def _marker(token: UUID) -> str:
    return f"databases/{token.hex}"

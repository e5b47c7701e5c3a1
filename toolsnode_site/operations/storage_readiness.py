"""Whether this process can store attachments just now."""

import logging
import threading
import time
from dataclasses import dataclass
from io import BytesIO

from django.db import Error

from engine.attachments.backends.folder import FolderStorage
from engine.attachments.storage_errors import StorageUnavailable, storage_failures
from engine.attachments.storage_identity import checked_backend, storage_token

logger = logging.getLogger(__name__)

_KEPT_SECONDS = 1
_PROBE_BYTES = 32_768


@dataclass
class _Answer:
    usable: bool | None = None
    expires_at: float = 0


_last = _Answer()
_checking = threading.Lock()


def storage_is_usable() -> bool | None:
    """None if the installation has never stored an attachment.

    Anyone may ask, and a storage may hang. So only one thread checks, and the others get the last answer.
    """
    if time.monotonic() >= _last.expires_at and _checking.acquire(blocking=False):
        try:
            _last.usable = _check()
            _last.expires_at = 0 if _last.usable is None else time.monotonic() + _KEPT_SECONDS
        finally:
            _checking.release()
    return _last.usable


def _check() -> bool | None:
    try:
        if storage_token() is None:
            return None
        if isinstance(backend := checked_backend(), FolderStorage):  # A full disk can still be read.
            with storage_failures():
                backend.save("readiness", BytesIO(bytes(_PROBE_BYTES)))
    except (StorageUnavailable, Error) as error:
        logger.warning("Not ready: %s", error)
        return False
    return True

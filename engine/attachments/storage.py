"""Puts attachments' bytes into Django's storage `attachments`, and reads them back."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage, storages

from engine.core import attachments
from engine.core.attachments import Content
from engine.models import Attachment
from engine.runtime import clock

_CHUNK_BYTES = 1024 * 1024


def storage() -> Storage:
    return storages["attachments"]


def store(data: Content, name: str, *, uploaded_by_id: Any = None) -> Attachment:
    """Stores the bytes, and then their row. Raises `TooLarge` as soon as they pass the limit."""
    source, name, digest = attachments.as_file(data), attachments.clean_name(name), hashlib.sha256()
    with TemporaryFile() as copy:
        while chunk := source.read(_CHUNK_BYTES):
            attachments.check_attachment_size(copy.tell() + len(chunk), name)
            digest.update(chunk)
            copy.write(chunk)
        size = copy.tell()
        copy.seek(0)
        attachment = Attachment(
            name=name,
            type=attachments.type_of(copy.read(attachments.HEAD_BYTES)),
            size=size,
            sha256=digest.hexdigest(),
            uploaded_by_id=uploaded_by_id,
            created_at=clock.now_datetime(),
        )
        copy.seek(0)
        storage().save(attachment.key, File(copy))
    attachment.save(force_insert=True)
    return attachment


@contextmanager
def local_file(attachment: Attachment) -> Iterator[Path]:
    """The stored file itself if the storage is a folder, and otherwise a temporary copy."""
    if isinstance(place := storage(), FileSystemStorage):
        yield Path(place.path(attachment.key))
        return
    with NamedTemporaryFile() as copy, place.open(attachment.key) as source:
        shutil.copyfileobj(source, copy, _CHUNK_BYTES)
        copy.flush()
        yield Path(copy.name)


def read_range(attachment: Attachment, start: int, end: int) -> Iterator[bytes]:
    """The bytes from `start` up to, but without, `end`, a chunk at a time."""
    with storage().open(attachment.key) as file:
        file.seek(start)
        while start < end and (chunk := file.read(min(_CHUNK_BYTES, end - start))):
            start += len(chunk)
            yield chunk


def put_derived(attachment: Attachment, name: str, data: bytes) -> None:
    """Keeps a file that was made from the attachment. Of two writers, one's whole file remains."""
    folder = Path(storage().path(attachment.folder))
    with NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(data)
    os.replace(file.name, folder / name)


def get_derived(attachment: Attachment, name: str) -> bytes | None:
    try:
        return Path(storage().path(attachment.folder), name).read_bytes()
    except FileNotFoundError:
        return None

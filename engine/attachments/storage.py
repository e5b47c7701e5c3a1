"""Puts attachments' bytes into Django's storage `attachments`, and reads them back.

Each function blocks, and raises `StorageUnavailable` or `MissingBytes`.
"""

import hashlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from django.db import transaction

from engine.attachments.backends import CHUNK_BYTES, Backend, configured_backend, read_small_file
from engine.attachments.backends.folder import FolderStorage
from engine.attachments.storage_errors import MissingBytes, StorageUnavailable, storage_failures
from engine.attachments.storage_identity import check_storage, checked_backend
from engine.core import attachments
from engine.core.attachments import Content
from engine.models import Attachment, UnusedFolder
from engine.runtime import clock

LONGEST_WRITE = timedelta(days=1)


def store(data: Content, name: str, *, uploaded_by_id: Any = None) -> Attachment:
    """Stores the bytes, and then their row. Raises `TooLarge` as soon as they pass the limit.

    Call it outside any transaction: a rollback would leave the bytes with no row that leads to them.
    """
    name = attachments.clean_name(name)
    with _temporary_file(_within_limit(attachments.as_file(data), name)) as (copy, size, digest):
        attachment = Attachment(
            name=name,
            type=attachments.type_of(copy.read(attachments.HEAD_BYTES)),
            size=size,
            sha256=digest,
            uploaded_by_id=uploaded_by_id,
            created_at=clock.now_datetime(),
        )
        # If this process dies before the attachment has its row, removal finds the bytes by this one.
        unused = {"writing": True, "remove_at": attachment.created_at + LONGEST_WRITE}
        UnusedFolder.objects.create(id=attachment.id, **unused)
        try:
            backend = checked_backend()
        except StorageUnavailable:
            UnusedFolder.objects.filter(id=attachment.id).delete()
            raise
        with storage_failures():
            backend.save(attachment.key, copy)
    with transaction.atomic():
        if UnusedFolder.objects.filter(id=attachment.id, writing=True).delete()[0]:
            attachment.save(force_insert=True)
            return attachment
    UnusedFolder.objects.get_or_create(id=attachment.id, defaults=unused)
    raise StorageUnavailable("the write took too long, or the storage was moved meanwhile.")


@contextmanager
def local_file(attachment: Attachment) -> Iterator[Path]:
    """The stored file itself if the storage is a folder, and otherwise a temporary copy."""
    backend = configured_backend()
    if isinstance(backend, FolderStorage):
        with _reading(attachment):
            _check_size(backend, attachment)
        yield Path(backend.path(attachment.key))
    else:
        with verified_copy(attachment, read_range(attachment, 0, attachment.size)) as copy:
            yield Path(copy.name)


def is_remote() -> bool:
    """Whether `local_file` has to download the file."""
    return not isinstance(configured_backend(), FolderStorage)


@contextmanager
def verified_copy(attachment: Attachment, chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """A temporary file of the chunks, if they have the attachment's digest."""
    with _temporary_file(chunks) as (copy, _, digest):
        if digest != attachment.sha256:
            raise MissingBytes(attachment.name)
        yield copy


def read_range(attachment: Attachment, start: int, end: int) -> Generator[bytes, None, None]:
    """The bytes from `start` up to, but without, `end`, a chunk at a time.

    The call itself opens the file, so most errors come before a response has begun. Iterating makes no query.
    """
    backend, end = configured_backend(), min(end, attachment.size)

    def chunks() -> Generator[bytes, None, None]:
        with closing(backend.stream(attachment.key, start, end)) as source:
            with _reading(attachment):
                first = next(source) if start < end else None
            yield b""
            if first is not None:
                yield first
                with storage_failures():
                    yield from source

    next(opened := chunks())
    return opened


def put_derived(attachment: Attachment, name: str, data: bytes) -> None:
    """Keeps a file that was made from the attachment. Of two writers, one's whole file remains."""
    backend = checked_backend()
    with storage_failures():
        try:
            backend.save(_derived_key(attachment, name), BytesIO(data))
        finally:
            if not Attachment.objects.filter(id=attachment.id).exists():  # It was removed meanwhile.
                backend.delete_folder(attachment.folder)


def get_derived(attachment: Attachment, name: str) -> bytes | None:
    with storage_failures():
        return read_small_file(configured_backend(), _derived_key(attachment, name))


def _derived_key(attachment: Attachment, name: str) -> str:
    if "/" in name or (key := f"{attachment.folder}/{name}") == attachment.key:
        raise ValueError(f"A derived file cannot be named '{name}'.")
    return key


def _check_size(backend: Backend, attachment: Attachment) -> None:
    if backend.size(attachment.key) != attachment.size:
        raise FileNotFoundError(attachment.key)


@contextmanager
def _reading(attachment: Attachment) -> Iterator[None]:
    with storage_failures():
        try:
            yield
        except FileNotFoundError:
            check_storage()  # The file is not lost if this process only has the wrong storage.
            raise MissingBytes(attachment.name) from None


def _within_limit(source: IO[bytes], name: str) -> Iterator[bytes]:
    size = 0
    while chunk := source.read(CHUNK_BYTES):
        attachments.check_attachment_size(size := size + len(chunk), name)
        yield chunk


@contextmanager
def _temporary_file(chunks: Iterable[bytes]) -> Iterator[tuple[IO[bytes], int, str]]:
    """A file of the chunks, with its size and digest."""
    with storage_failures():
        file = NamedTemporaryFile(prefix="toolsnode-")  # noqa: SIM115
    try:
        size, digest = 0, hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
            with storage_failures():
                size += file.write(chunk)
                file.flush()
        file.seek(0)
        yield file, size, digest.hexdigest()
    finally:
        with suppress(OSError):  # On a full disk, closing tries the failed write again.
            file.close()

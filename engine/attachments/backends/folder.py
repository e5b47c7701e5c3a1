"""Django's file system storage, with writes that are atomic and durable."""

import os
import shutil
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from tempfile import mkstemp
from typing import IO

from django.core.files.storage import FileSystemStorage

from engine.attachments.backends import CHUNK_BYTES


class FolderStorage(FileSystemStorage):
    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: IO[bytes]) -> str:
        path = Path(self.path(name))
        _make_folder(path.parent)
        descriptor, unfinished = mkstemp(dir=path.parent, prefix=".unfinished-")
        try:
            with open(descriptor, "wb") as file:
                content.seek(0)
                shutil.copyfileobj(content, file, CHUNK_BYTES)
                file.flush()
                os.fsync(descriptor)
            os.replace(unfinished, path)
        except BaseException:
            Path(unfinished).unlink(missing_ok=True)
            raise
        # Every folder up to the storage's own: another process may have made one, and not yet synced it.
        for folder in path.parents[: len(Path(name).parts)]:
            _sync(folder)
        return name

    def stream(self, name: str, start: int = 0, end: int | None = None) -> Generator[bytes, None, None]:
        with open(self.path(name), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            end = size if end is None else end
            file.seek(start)
            while start < end:
                if size < end or not (chunk := file.read(min(CHUNK_BYTES, end - start))):
                    raise FileNotFoundError(name)
                start += len(chunk)
                yield chunk

    def delete_folder(self, name: str) -> None:
        folder = Path(self.path(name))
        while folder.exists():
            with suppress(FileNotFoundError):  # Another process is deleting it too.
                shutil.rmtree(folder)
                _sync(folder.parent)


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""A folder as a ZIP file, which is how the page gives and takes one."""

import zipfile
import zlib
from io import BytesIO
from pathlib import Path

from django.conf import settings

from engine.core.errors import Fault, InvalidInput, TooLarge


def pack(folder: Path) -> bytes:
    with zipfile.ZipFile(data := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*.yaml")):
            archive.write(path, path.relative_to(folder))
    return data.getvalue()


def unpack(data: bytes, folder: Path) -> None:
    """Writes only the YAML files. `zipfile` keeps them inside the folder, and to their stated sizes."""
    most = settings.TOOLSNODE_MAX_ARCHIVE_BYTES
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            members = [each for each in archive.infolist() if each.filename.endswith((".yaml", ".yml"))]
            if sum(max(each.file_size, 1024) for each in members) > most:
                raise too_large()
            archive.extractall(folder, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InvalidInput(Fault((), f"It cannot be read as a ZIP file: {error}")) from None


def too_large() -> TooLarge:
    limit = f"{settings.TOOLSNODE_MAX_ARCHIVE_BYTES:,} bytes (TOOLSNODE_MAX_ARCHIVE_BYTES)"
    return TooLarge(Fault((), f"The ZIP file, or the YAML in it, is over the limit of {limit}."))

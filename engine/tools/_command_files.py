"""The files in a program's temporary folder: copies of the step's attachments, and those that it writes."""

import asyncio
import os
import re
import shutil
import stat
from pathlib import Path

from engine.core.definition.context import ExecutionContext
from engine.core.errors import ToolError
from engine.core.values import JsonObject
from engine.net.failures import excerpt, refused
from engine.tools._attachments import TotalLimit, attach_result, check_count, not_stored, open_all

OUTPUT_FOLDER = "output"
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]+")
_LONGEST_NAME = 100


async def copy_in(references: list[JsonObject], home: Path, context: ExecutionContext) -> list[str]:
    """Returns the copies' paths. Each begins with `./`, so no program takes it for an option or a URL."""
    if not references:
        return []
    async with open_all(context, references, "attachments", TotalLimit.usual()) as files:
        paths = [
            f"./input/{number}-{_UNSAFE.sub('_', each.name)[-_LONGEST_NAME:]}"
            for number, each in enumerate(files, 1)
        ]
        (home / "input").mkdir()
        for file, path in zip(files, paths, strict=True):
            await asyncio.to_thread(shutil.copyfile, file.path, home / path)
    return paths


async def attach_output(home: Path, context: ExecutionContext, *, once: bool) -> list[JsonObject]:
    """Stores the files that the program left in its output folder, in the order of their names."""
    references = []
    try:
        paths = await asyncio.to_thread(_checked_files, home / OUTPUT_FOLDER)
    except (OSError, ToolError) as error:
        raise not_stored("the program's files", error, once=once) from None
    for path in paths:
        with path.open("rb") as file:
            references.append(await attach_result(context, file, path.name, once=once))
    return references


def _checked_files(folder: Path) -> list[Path]:
    """A link is never followed: one out of an unpacked archive could lead to any file of the worker's."""
    if folder.is_symlink():
        raise refused(f"'{OUTPUT_FOLDER}' is a link.", "bad_reply")
    paths, total = sorted(folder.iterdir()), 0
    check_count(len(paths))
    for path in paths:
        if not (stat.S_ISREG((facts := path.lstat()).st_mode) and os.access(path, os.R_OK)):
            raise refused(f"'{excerpt(path.name)}' is not a plain, readable file.", "bad_reply")
        TotalLimit.usual().check(total := total + facts.st_size, path.name)
    return paths

"""Runs all the tests of a folder. It needs no database, and leaves nothing behind."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from engine.core.definition.plan import Plan
from engine.core.errors import Fault, InvalidInput
from engine.core.values import encode_object, load
from engine.flows.folders import FileFault, InvalidFiles, YamlFile, check_folder, read_folder
from engine.flows.testing.comparing import failures
from engine.flows.testing.files import AttachedFiles
from engine.flows.testing.reading import Case
from engine.flows.testing.running import RunInMemory


@dataclass(frozen=True)
class Result:
    path: Path
    failures: list[FileFault]
    """Empty if the test passed."""


def run_tests(path: Path) -> Iterator[Result]:
    """Raises `InvalidFiles` if a flow has a fault, or there is nothing to test."""
    folder = read_folder(path)
    if not (folder.tests and folder.flows):
        lack = "flows" if folder.tests else "tests, which are files named *.test.yaml"
        raise InvalidFiles(FileFault(path, Fault((), f"The folder has no {lack}.")))
    plans = check_folder(folder, standalone=True)
    for test in folder.tests:
        try:
            file = YamlFile(test)
        except InvalidFiles as error:
            yield Result(test, list(error.faults))
        else:
            yield Result(test, file.locate(asyncio.run(_failures(file, path, plans))))


async def _failures(file: YamlFile, folder: Path, plans: dict[str, Plan]) -> list[Fault]:
    files = AttachedFiles(file.path, folder)
    try:
        case = Case(await files.resolved(load(encode_object(file.value))), plans, file.path.name)
        run = RunInMemory(case, files.store)
        await run.execute()
    except InvalidInput as error:
        return list(error.faults)
    return failures(case, run)

"""Turns each `{$file: PATH}` of a test into a reference to an attachment in memory."""

from pathlib import Path
from typing import Any

from engine.core.errors import Fault, InvalidInput, ToolsNodeError
from engine.core.memory_attachments import MemoryAttachments
from engine.core.values import JsonObject

_KEY = "$file"


class AttachedFiles:
    def __init__(self, test: Path, folder: Path) -> None:
        self.store = MemoryAttachments()
        self._beside, self._folder = test.parent, folder.resolve()
        self._references: dict[Path, JsonObject] = {}

    async def resolved(self, value: Any, *place: str | int) -> Any:
        """The same file is the same attachment wherever it is named. Raises `InvalidInput`."""
        if isinstance(value, list):
            return [await self.resolved(each, *place, index) for index, each in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if _KEY not in value:
            return {key: await self.resolved(each, *place, key) for key, each in value.items()}
        if len(value) > 1 or not isinstance(value[_KEY], str):
            raise InvalidInput(Fault(place, f"Write a file as {{{_KEY}: PATH}}."))
        try:
            return await self._reference(value[_KEY])
        except (OSError, ValueError, ToolsNodeError) as error:
            why = f"{error.strerror}." if isinstance(error, OSError) else error
            raise InvalidInput(Fault(place, f"Cannot attach {value[_KEY]}: {why}")) from None

    async def _reference(self, name: str) -> JsonObject:
        path = (self._beside / name).resolve()
        # A failing test prints values, so a test from a pull request could otherwise publish any file.
        if not path.is_relative_to(self._folder):
            raise ToolsNodeError("It is outside the folder that is being tested.")
        if path not in self._references:
            with path.open("rb") as file:
                self._references[path] = await self.store.save(file, Path(name).name, "")
        return self._references[path]

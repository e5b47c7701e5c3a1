"""Imports heavy libraries when a step first needs them, in a thread so that the event loop is not blocked."""

import asyncio
from importlib import import_module

_loaded: set[str] = set()


async def preload(helper: str) -> None:
    """Imports one of this package's modules, so that an `import` statement for it then costs nothing."""
    if helper not in _loaded:
        await asyncio.to_thread(import_module, f"engine.tools.{helper}")
        _loaded.add(helper)

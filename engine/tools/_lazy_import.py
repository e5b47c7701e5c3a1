"""Heavy libraries load when a step first needs them: in a thread, as the loop cannot spare the time."""

import asyncio
from importlib import import_module

_loaded: set[str] = set()


async def preload(helper: str) -> None:
    """Imports one of this package's modules, so that an `import` statement for it then costs nothing."""
    if helper not in _loaded:
        await asyncio.to_thread(import_module, f"engine.tools.{helper}")
        _loaded.add(helper)

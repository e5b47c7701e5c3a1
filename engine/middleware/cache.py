"""Answers from an earlier output for the same tool, version, config and input."""

import logging
from contextlib import suppress

from django.db import Error as DatabaseError

from engine.attachments.links import held_by_run
from engine.core.attachments import ids_in
from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.plan import ToolUse
from engine.core.definition.tool import ToolsNode
from engine.core.errors import InvalidInput
from engine.core.secrets import redact
from engine.core.values import JsonObject, digest, encode_object, load
from engine.middleware.validation import check_output
from engine.models import CachedOutput
from engine.runtime import clock
from engine.runtime.batching import Batcher

logger = logging.getLogger("toolsnode.layers")


class Cache:
    """Stores only outputs that pass their schema and hold no credential. A repeat replaces the entry.

    Sending a step back removes the entry. The new output is not stored, as it answers a comment too.
    An entry is only for runs that hold every attachment in its input and its output: anyone can write a
    reference, and the output may tell what is in the file. So it is not stored if the tool opened another.
    """

    def __init__(self, use: ToolUse, ttl: float) -> None:
        self._use, self._ttl = use, ttl
        self._versions = Batcher[ToolsNode, str](self._versions_of)

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        given = ids_in([context.config, input_data])
        if not await _holds_all(context, given):
            return await next_fn(node, input_data, context)
        fixed = type(node).version_for is ToolsNode.version_for and "version_for" not in vars(node)
        version = node.version if fixed else await self._versions.ask(node)
        key = digest([node.name, version, context.config, input_data])
        if context.feedback:
            await _removals.ask(key)
            return await next_fn(node, input_data, context)
        if not context.repeat and (stored := await _reads.ask((key, self._ttl))):
            with suppress(InvalidInput):  # Another node, with a looser schema, may have stored it.
                earlier: JsonObject = load(stored)
                check_output(earlier, self._use.output_schema)
                if await _holds_all(context, ids_in(earlier)):
                    context.cached = True
                    return earlier
        output = await next_fn(node, input_data, context)
        if context.opened <= given and (text := self._storable(output)):
            now = clock.now()
            times = {"stored_at": now, "expires_at": now + self._ttl}
            await _writes.ask(CachedOutput(key=key, output=text, run=context.request_id, **times))
        return output

    def _versions_of(self, tools: list[ToolsNode]) -> list[str]:
        versions = {
            key: tool.version_for(self._use.config) for key, tool in {id(t): t for t in tools}.items()
        }
        return [versions[id(tool)] for tool in tools]

    def _storable(self, output: JsonObject) -> str | None:
        try:
            text = encode_object(output)
            check_output(output, self._use.output_schema)
        except InvalidInput:
            return None
        stored = load(text)
        return text if redact(stored) == stored else None


async def _holds_all(context: ExecutionContext, ids: set[str]) -> bool:
    return len(await held_by_run(context.request_id, ids)) == len(ids)


def remove_expired() -> None:
    """A periodic job. It only frees space, since reads ignore expired entries."""
    CachedOutput.objects.filter(expires_at__lte=clock.now()).delete()


def _read_all(requests: list[tuple[str, float]]) -> list[str | None]:
    now = clock.now()
    found = CachedOutput.objects.filter(expires_at__gt=now).in_bulk({key for key, _ in requests})
    return [
        found[key].output if key in found and found[key].stored_at + ttl > now else None
        for key, ttl in requests
    ]


def _write_all(entries: list[CachedOutput]) -> list[None]:
    latest = {entry.key: entry for entry in entries}
    try:
        CachedOutput.objects.bulk_create(
            [latest[key] for key in sorted(latest)],  # Sorted to avoid deadlocks.
            update_conflicts=True,
            unique_fields=["key"],
            update_fields=["output", "stored_at", "expires_at", "run"],
        )
    except DatabaseError as error:  # A failure to cache must not fail the steps.
        logger.warning("%d outputs were not cached: %s", len(latest), error)
    return [None] * len(entries)


def _remove_all(keys: list[str]) -> list[None]:
    CachedOutput.objects.filter(key__in=keys).delete()
    return [None] * len(keys)


_removals = Batcher(_remove_all)
_reads = Batcher(_read_all)
_writes = Batcher(_write_all)

"""Makes one call through its middleware layers, and turns whatever happens into a storable outcome."""

import asyncio
import hashlib
from functools import partial

from engine.core.attachments import AttachmentStore
from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.sections import LONGEST_WAIT
from engine.core.errors import Deferred, HumanInterventionRequired, printable
from engine.core.events import EventNeeded
from engine.core.scheduling.outcomes import Call, Failed, Outcome, Paused, Postponed, SharedChanges, Succeeded
from engine.core.secrets import redact
from engine.core.values import dump, encode_object, load

_LONGEST_PROMPT = 20_000


def context_for(call: Call, attachments: AttachmentStore) -> ExecutionContext:
    """A context of the call's own: nothing that a tool does to it reaches another step unasked."""
    use = call.use
    epoch = call.epoch if call.key_epoch is None else call.key_epoch
    identity = f"{call.run_id}\n{call.step}\n{epoch}\n{call.fallback}\n{call.input}"
    return ExecutionContext(
        request_id=call.run_id,
        user_id=call.user_id,
        shared_data=load(call.shared_data) if call.shared_data else {},
        node=call.step,
        config=load(dump(use.config)) if use.config else {},
        attempt=1 if call.fallback else call.attempts + 1,
        idempotency_key=hashlib.blake2b(identity.encode(), digest_size=16).hexdigest(),
        missing=call.missing,
        flow=call.flow,
        memo=load(dump(call.memo)) if call.memo else {},
        repeat=call.attempts > 0 or call.epoch > 0,
        feedback=load(dump(call.feedback)) if call.feedback else [],
        attachments=attachments,
        on_usage=partial(call.on_usage, use),
    )


async def attempt(call: Call, handler: Handler, context: ExecutionContext) -> Outcome:
    """Raises nothing but the cancellation of its own task."""
    try:
        try:
            try:
                output = await handler(call.use.tool, load(call.whole_input or call.input), context)
            except BaseExceptionGroup as group:  # A pause that a tool raises in a task group arrives wrapped.
                if pause := _pause_in(group):
                    raise pause from None
                raise
        except HumanInterventionRequired as request:
            proposal = (
                None if request.output is None else load(encode_object(redact(request.output), "output"))
            )
            prompt = printable(redact(str(request.prompt or "")))[:_LONGEST_PROMPT]
            return Paused(prompt, proposal, request.confidence, _shared_changes(call, context))
        except Deferred as delay:
            seconds = min(delay.seconds, LONGEST_WAIT) if delay.seconds > 0 else 0
            wanted = delay.wanted if isinstance(delay, EventNeeded) else None
            return Postponed(seconds, load(encode_object(context.memo | delay.memo, "memo")), wanted)
        return Succeeded(
            encode_object(redact(output), "output"), context.cached, _shared_changes(call, context)
        )
    except GeneratorExit:
        raise
    except BaseException as error:  # SystemExit too: a tool does not get to end its worker.
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        return Failed.by(error)


def _pause_in(group: BaseExceptionGroup[BaseException]) -> BaseException | None:
    found: BaseException | None = group.subgroup(HumanInterventionRequired)
    while isinstance(found, BaseExceptionGroup):
        found = found.exceptions[0]
    return found


def _shared_changes(call: Call, context: ExecutionContext) -> SharedChanges | None:
    if not context.shared_data and not call.shared_data:
        return None
    text = encode_object(redact(context.shared_data), "shared_data")
    if text == call.shared_data:
        return None
    before, after = load(call.shared_data or "{}"), load(text)
    written = {
        key: value for key, value in after.items() if key not in before or dump(before[key]) != dump(value)
    }
    return SharedChanges(written, [key for key in before if key not in after])

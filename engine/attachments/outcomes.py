"""Corrects the references that a tool returns, since a service or a model can misname a file."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from engine.attachments.links import held_by_run
from engine.core.attachments import ids_in, may_hold_references, with_references
from engine.core.errors import Deferred
from engine.core.scheduling.outcomes import Outcome, Paused, Succeeded
from engine.core.values import encode, load


def may_misname(outcome: Outcome) -> bool:
    if isinstance(outcome, Succeeded):
        return may_hold_references(outcome.output)
    return isinstance(outcome, Paused) and bool(ids_in(outcome.proposal))


async def with_true_references(outcome: Outcome, run_id: str) -> Outcome:
    """A reference to an attachment that the run does not hold stays as it is, and opens nothing."""
    # The tool may have had its side effect, so no failure here may cost the step its outcome.
    with suppress(Exception, Deferred, asyncio.CancelledError):
        if isinstance(outcome, Succeeded):
            output = load(outcome.output)
            held = await held_by_run(run_id, ids_in(output))
            return replace(outcome, output=encode(with_references(output, held)))
        if isinstance(outcome, Paused):
            held = await held_by_run(run_id, ids_in(outcome.proposal))
            return replace(outcome, proposal=with_references(outcome.proposal, held))
    return outcome

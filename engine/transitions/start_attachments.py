"""Gives new runs the attachments that their inputs refer to."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction

from engine.actors import Actor
from engine.attachments import check_references, link_runs, lock_attachments
from engine.attachments.references import references_by_id
from engine.core.attachments import ids_in, may_hold_references, with_references
from engine.core.values import encode, load
from engine.models import Attachment


class StartAttachments:
    """Inputs without references cost it no query, and are not parsed."""

    def __init__(self, inputs: list[str]) -> None:
        self.inputs = list(inputs)
        """JSON texts, in which the references to the attachments that were given are true."""
        self._values = {at: load(text) for at, text in enumerate(inputs) if may_hold_references(text)}
        self._given: Collection[Attachment] = ()
        self._links: list[tuple[int, str]] = []

    def give_all(self, user: Actor, *, bulk: bool) -> None:
        """Raises `InvalidInput` at each reference that the user may not read."""
        if self._values:
            value, place = (self._values, "inputs") if bulk else (self._values[0], "input")
            self.give(check_references(user, value, place))

    def give(self, attachments: Collection[Attachment]) -> None:
        """References to any others stay as they are, and open nothing."""
        self._given, true = attachments, references_by_id(attachments)
        for at, value in self._values.items():
            self.inputs[at] = encode(with_references(value, true), "input")
            self._links += [(at, id) for id in ids_in(value) & true.keys()]

    @contextmanager
    def linking(self, run_ids: Sequence[UUID]) -> Iterator[None]:
        """Insert the runs in this block, so that no worker sees a run before its attachments."""
        if not self._links:
            yield
            return
        with transaction.atomic():
            lock_attachments(self._given)
            link_runs((run_ids[at], id) for at, id in self._links)
            yield

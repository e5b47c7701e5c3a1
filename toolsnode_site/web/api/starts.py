"""The quick way to answer `POST /api/v1/flows/NAME/runs`: concurrent starts share one thread and one commit.

It only ever starts a new run, or reports that the database failed. Everything else, such as a bad input, a
revoked token or a used key, is left untouched for the route in `engine.web.api.runs` to answer.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from django.db import Error as DatabaseError

from engine.actors import SYSTEM, Actor
from engine.core.values import JsonObject, dump, load
from engine.runs.serializing import run_text
from engine.runtime import clock
from engine.transitions.gathered_starts import FlowToStart, store_starts
from engine.web.api.schemas import StartBody
from toolsnode_site.accounts import statements, tokens
from toolsnode_site.web.api.bodies import parse_body

START_PATH = re.compile(r"/api/v1/flows/([^/]+)/runs")
_MOST_REMEMBERED = 1000
_T = TypeVar("_T")


class StartRequest(NamedTuple):
    flow: str
    token: str
    body: bytes


class _Flow(NamedTuple):
    to_start: FlowToStart
    blank_answer: JsonObject
    """The same for everyone who may start runs, but for `usage`, which a scoped token may not read."""


class Starts:
    """Remembers users and flows. That is safe because the statement that stores a run checks both again."""

    def __init__(self) -> None:
        self._users: dict[str, Actor] = {}
        self._flows: dict[str, _Flow] = {}

    def start(self, requests: list[StartRequest]) -> list[str | None]:
        """For each request, the JSON of its run, which is committed, or None if nothing was done."""
        now = clock.now()
        created_at = datetime.fromtimestamp(now, UTC).isoformat(timespec="microseconds")
        prepared = [self._prepare(request, now, created_at) for request in requests]
        starts = [each[0] for each in prepared if each]
        has_scopes = any(start["token"] for start in starts)
        may_start = statements.MAY_START_WITH_SCOPES if has_scopes else statements.MAY_START
        stored = store_starts(starts, may_start=may_start, now=now)
        answers = [each[1] if each and each[0]["id"] in stored else None for each in prepared]
        for request, answer in zip(requests, answers, strict=True):
            if answer is None:  # What is remembered may be the cause.
                self._flows.pop(request.flow, None)
                self._users.pop(tokens.digest(request.token), None)
        return answers

    def _prepare(self, request: StartRequest, now: float, created_at: str) -> tuple[JsonObject, str] | None:
        """The start, and the answer to give once it is stored."""
        digest = tokens.digest(request.token)
        try:
            if (
                user := _remembered(self._users, digest, lambda _: tokens.authenticate(request.token))
            ) is None:
                return None
            body = StartBody.model_validate(parse_body(request.body))
            if (flow := _remembered(self._flows, request.flow, lambda name: _read_flow(name, user))) is None:
                return None
            start = flow.to_start.prepare(
                body.input, user=user, credential=digest, idempotency_key=body.idempotency_key, now=now
            )
            if start is None:
                return None
            own = {"id": start["id"], "input": load(start["input"]), "created_at": created_at}
            if start["token"]:
                own["usage"] = None
            return start, dump(flow.blank_answer | own)
        except DatabaseError:
            raise
        except Exception:  # The route meets the same fault, and words it.
            return None


def _read_flow(name: str, user: Actor) -> _Flow:
    flow = FlowToStart(name, user)
    return _Flow(flow, load(run_text(flow.blank_run, SYSTEM)))


def _remembered(memory: dict[str, _T], key: str, read: Callable[[str], _T | None]) -> _T | None:
    if (found := memory.get(key)) is None and (found := read(key)) is not None:
        if len(memory) >= _MOST_REMEMBERED:
            memory.clear()
        memory[key] = found
    return found

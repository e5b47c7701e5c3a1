"""The quick way to answer `POST /api/v1/tasks/ID/decision`: reading the task checks the token too.

It only ever records a decision, or reports a failure. Each refusal is left to the route in `review.web.api`.
"""

import re
from copy import copy

from django.http import HttpRequest, HttpResponse
from pydantic import ValidationError

from engine.core.errors import ToolsNodeError
from review.web.api import decide_as_asked, decided_task
from review.web.schemas import DecisionRequest
from toolsnode_site.accounts import statements, tokens
from toolsnode_site.models import User
from toolsnode_site.web.api.bodies import parse_body
from toolsnode_site.web.api.errors import answer

DECISION_PATH = re.compile(r"/api/v1/tasks/([0-9]{1,18})/decision")
_MOST_REMEMBERED = 1000


class Decisions:
    """Remembers the users of tokens. That is safe because each decision checks both again."""

    def __init__(self) -> None:
        self._users: dict[str, User] = {}

    def decide(self, request: HttpRequest, task_id: int) -> HttpResponse | None:
        """The response, or None if nothing was done."""
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        try:
            return self._decide(task_id, tokens.digest(token.strip()), request)
        except Exception as error:  # The decision may have been committed, so the route must not try again.
            return answer(request, error)

    def _decide(self, task_id: int, digest: str, request: HttpRequest) -> HttpResponse | None:
        # The user is put back only after a decision, since what is remembered may be the cause of a refusal.
        if (known := self._users.pop(digest, None) or statements.user_of_token(digest)) is None:
            return None
        user = copy(known)  # Django keeps a user's permissions on the instance, once they have been read.
        try:
            body = DecisionRequest.model_validate(parse_body(request.body))
            decision = decide_as_asked(task_id, body, user, statements.is_still_user_of_token(user, digest))
        except (ToolsNodeError, ValidationError):
            return None
        if len(self._users) >= _MOST_REMEMBERED:
            self._users.clear()
        self._users[digest] = known
        return decided_task(decision, user)

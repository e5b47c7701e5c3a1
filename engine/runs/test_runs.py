"""Test runs of unpublished text. They make no tasks: an admin answers their questions directly."""

from uuid import UUID

from django.db import transaction
from django.db.models import Max
from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor, user_of
from engine.attachments import admit_answer, admit_references, give_to_run
from engine.core.errors import Conflict, NotFound
from engine.core.scheduling.answers import Answer
from engine.core.scheduling.event_waits import end_event_wait, open_event_wait
from engine.core.values import JsonObject, dump, load_optional
from engine.flows.versions import TEST_FLOW, check_flow, is_test
from engine.models import Flow, FlowVersion, Run
from engine.runtime import clock
from engine.transitions import locked_run
from engine.transitions.starting import start_test_run


def start_test(source: str, input: JsonObject, *, user: Actor, effects: bool = False) -> UUID:
    """Without `effects`, only tools whose effect is `none` are called, on any later rerun too."""
    access.require(user, access.PUBLISH_FLOWS)
    plan = check_flow(source)
    with transaction.atomic():
        flow, _ = Flow.objects.select_for_update(no_key=True).get_or_create(name=TEST_FLOW)
        version = flow.versions.create(
            number=flow.versions.aggregate(last=Max("number", default=0))["last"] + 1,
            definition=plan.definition,
            published_by=user_of(user),
            test=FlowVersion.Test.WITH_EFFECTS if effects else FlowVersion.Test.WITHOUT_EFFECTS,
        )
        return start_test_run(version, input, user=user)


def readable_test_run(run_id: UUID, user: Actor) -> Run:
    """Raises `NotFound` for a real run, so that nobody can answer its steps in place of its reviewers."""
    access.require(user, access.PUBLISH_FLOWS)
    run = access.readable_run(user, run_id)
    if not is_test(run.version_id):
        raise NotFound(f"There is no test run {run_id}.")
    return run


def answer_test_run(run_id: UUID, step: str, ticket: int, answer: Answer, *, user: Actor) -> None:
    with locked_run(readable_test_run(run_id, user).id) as locked:
        answer, attachments = admit_answer(user, answer, replacing=locked.values_of(step))
        locked.answer(step, ticket, answer, locked.requester(user))
        give_to_run(run_id, attachments)


def end_test_wait(run_id: UUID, step: str, data: str | None, *, user: Actor) -> None:
    """Gives a step an event's data as JSON text, or with None times it out. No event is posted."""
    with locked_run(readable_test_run(run_id, user).id) as locked:
        tree_node = locked.tree.get(step)
        if tree_node is None or not open_event_wait(tree_node.step):
            raise Conflict(_("This step no longer waits for an event."))
        value, attachments = admit_references(user, load_optional(data), "data")
        end_event_wait(locked.tree, tree_node, clock.now(), data=dump(value) if attachments else data)
        give_to_run(run_id, attachments)

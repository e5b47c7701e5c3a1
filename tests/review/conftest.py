import itertools

import pytest

from tests.review.browser_queue import BrowserQueue
from tests.review.flows import pausing_flow


@pytest.fixture
def admin(transactional_db, api_as):
    return api_as("admin")


@pytest.fixture
def work(transactional_db, probe):
    """Runs all the work that is due."""
    from engine.runner import execute_batch

    return execute_batch


@pytest.fixture
def pause(admin, work):
    """Starts a run of `pausing_flow`, and returns its task."""
    numbers = itertools.count()

    def pause(input=None, **node):
        run = admin.start(
            admin.publish(pausing_flow(f"flow{next(numbers)}", **node)), input or {"text": "hi"}
        )
        work()
        [task] = admin.tasks(run)
        return task

    return pause


@pytest.fixture
def sign_in(client, users):
    def sign_in(name):
        client.force_login(users[name])
        return client

    return sign_in


@pytest.fixture
def bench(shared_deployment, open_page):
    return BrowserQueue(shared_deployment("embedded"), open_page)


@pytest.fixture
def hold(transactional_db):
    """Gives `default` an undo hold, and returns a function that lets the time run out."""
    from django.utils import timezone

    from review.models import Decision, Queue, Task

    Queue(name="default", undo_seconds=600).save()

    def run_out():
        Decision.objects.exclude(undo_until=None).update(undo_until=timezone.now())
        Task.objects.exclude(settles_at=None).update(settles_at=timezone.now())

    return run_out

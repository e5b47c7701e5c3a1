import uuid

import pytest
from django.test import Client

from engine.actors import SYSTEM


@pytest.fixture
def visit(transactional_db, users, probe):
    """visit("viewer") is a client signed in as that user; visit(None) is anonymous."""

    def visit(name):
        client = Client()
        if name:
            client.force_login(users[name])
        return client

    return visit


@pytest.fixture
def run_of(visit):
    """Publishes the nodes as a flow, and takes one run of it as far as it goes."""
    # This file can be loaded before Django is set up.
    from engine.flows.versions import publish_flow
    from engine.runner import execute_batch
    from engine.transitions import start_run

    def run_of(nodes, input=None, name="example"):
        publish_flow({"name": name, "nodes": nodes}, user=SYSTEM)
        run, _ = start_run(name, input or {}, user=SYSTEM)
        execute_batch()
        run.refresh_from_db()
        return run

    return run_of


@pytest.fixture
def site(shared_deployment):
    return shared_deployment("embedded")


@pytest.fixture
def name():
    return f"flow_{uuid.uuid4().hex[:8]}"

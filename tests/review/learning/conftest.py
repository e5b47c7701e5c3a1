import pytest


@pytest.fixture
def team(transactional_db, api_as):
    from engine.classifier import import_examples
    from tests.review.learning.team import ROWS, Team, flow

    import_examples("help", ROWS)
    team = Team(api_as("admin"))
    team.api.publish(flow())
    return team


@pytest.fixture
def admin_page(client, users):
    client.force_login(users["admin"])
    return client

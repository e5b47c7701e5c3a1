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


@pytest.fixture
def clerk(transactional_db, api_as, users):
    from tests.review.learning.clerk import Clerk

    return Clerk(api_as("admin"), users["admin"])


@pytest.fixture(scope="session")
def fitted_receipts():
    return {}


@pytest.fixture
def receipts(clerk, tmp_path, fitted_receipts, monkeypatch):
    """The set `receipts`. Its first model is trained once a session."""
    from django.core.management import call_command

    from engine.classifier import fitting
    from tests.review.learning.clerk import examples_in

    def fit_once(examples, fit=fitting.fit_documents):
        if not fitted_receipts:
            fitted_receipts["model"] = fit(examples)
        return fitted_receipts["model"]

    with monkeypatch.context() as patch:
        patch.setattr(fitting, "fit_documents", fit_once)
        call_command("examples", "import", "receipts", table := examples_in(tmp_path))
    return table

import pytest

from tests.engine.runs.conftest import Site, worker  # noqa: F401
from tests.review.conftest import sign_in  # noqa: F401


class EventSite(Site):
    def settle(self, run):
        """A batch's last commit may find a wait's event already there, which makes its run due again."""
        from engine.models import Run

        settled = super().settle(run)
        return self.settle(run) if Run.objects.filter(due_at=0).exists() else settled


@pytest.fixture
def site(transactional_db, api_as, probe):
    return EventSite(api_as("admin"))


@pytest.fixture
def post(site):
    """Posts an event, by default a `payment`, and asserts that it is new."""

    def send(key, data=None, name="payment", **more):
        response = site.api.post("/events", json={"name": name, "key": key, "data": data, **more})
        assert response.status_code == 202, response.text

    return send


@pytest.fixture
def pass_time(monkeypatch):
    """Moves the product's clock on by some seconds."""
    from engine.runtime import clock

    def move(seconds):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + seconds)

    return move

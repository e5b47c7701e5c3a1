import pytest
from ruamel.yaml import YAML


class Site:
    """The product in this process. Each action returns the run once everything due has been executed."""

    def __init__(self, api):
        self.api = api

    def publish(self, nodes, name="flow", **keys):
        if isinstance(nodes, str):
            nodes = YAML(typ="safe", pure=True).load(nodes)
        return self.api.publish({"name": name, "nodes": nodes, **keys})

    def run(self, nodes, input=None, **keys):
        return self.settle(self.api.start(self.publish(nodes, **keys), input))

    def settle(self, run):
        from engine.runner import execute_batch  # Not before Django has been set up.

        execute_batch()
        return self.api.run(run)

    def tasks(self, run):
        return {task["node"]: task for task in self.api.tasks(run)}

    def decide(self, run, node, action="accept", **body):
        self.api.decide(self.tasks(run)[node], action, **body)
        return self.settle(run)

    def ask_rerun(self, run, node, **body):
        return self.api.ask_rerun(run, node, **body)

    def rerun(self, run, node, **body):
        response = self.ask_rerun(run, node, **body)
        assert response.status_code == 200, response.text
        return self.settle(run)


@pytest.fixture
def site(transactional_db, api_as, probe):
    return Site(api_as("admin"))


@pytest.fixture
def install(monkeypatch):
    """Registers a tool or a layer for one test. It serves as a decorator."""
    from engine.tools.catalog import registry

    def add(found):
        monkeypatch.setitem(
            registry().layers if isinstance(found, type) else registry().tools, found.name, found
        )
        return found

    return add


@pytest.fixture
def worker(site):
    """A runner in the background, for what lands while a run is held."""
    from engine.runner import start_embedded

    runner = start_embedded()
    yield runner
    runner.stop()

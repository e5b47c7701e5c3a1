import pytest

from tests.engine.tools.conftest import Flows


@pytest.fixture
def flows(transactional_db, api_as, settings, model):
    """Each of the model's replies has 90 prompt tokens and 10 others, which cost 0.00028."""
    from engine.transitions import ended_runs

    ended_runs._unsaved.clear()
    settings.TOOLSNODE_LLM_MODEL, model.script = "small", ["Hello"]
    settings.TOOLSNODE_MODEL_PRICES = {"small": {"prompt": 2, "completion": 10}}
    return Flows(api_as("admin"))

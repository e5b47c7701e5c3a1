"""What an inbox row shows of a step's input."""

import pytest

from review.models import Task

RULES = "You answer the customers of a shop, and keep to its rules in all that you say."
ASKED = "Can I return the lamp that I bought?"


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({"system": RULES, "prompt": ASKED}, ASKED),
        ({"messages": [{"role": "system", "content": RULES}, {"role": "user", "content": ASKED}]}, ASKED),
        ({"messages": [{"role": "developer", "content": RULES}, ASKED]}, ASKED),
        ({"system": "billing", "ticket": 7}, "billing · 7"),
    ],
)
def test_a_row_shows_the_request_and_not_a_models_instructions(api_as, work, given, shown):
    api = api_as("admin")
    api.start(api.publish("{name: ask, nodes: {ask: {tool: echo, review: {when: true}}}}"), given)
    work()
    assert Task.objects.get().summary["content"] == shown

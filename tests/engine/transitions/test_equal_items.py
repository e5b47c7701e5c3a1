"""Items with equal inputs change places in a list, and each keeps its own approval and its own payment."""

import random

import pytest

from tests.engine.transitions.test_asking_again import CHECK, PAY_EACH, answer, payments
from tests.engine.transitions.test_moves import Office
from tests.engine.transitions.test_rejected_items import rerun

BY_NAME = """
read: {tool: echo}
check:
  tool: echo
  map: '{{ read.all }}'
  input: {sum: '{{ item.sum }}'}
  review: {before: true, on_reject: skip, editable: [sum], prompt: '{{ item.who }}'}
"""


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


def lines(names):
    return {"all": [{"who": name, "sum": 20} for name in names]}


def test_a_line_that_is_approved_late_is_paid_although_an_equal_one_was(office):
    office.start(CHECK + PAY_EACH, lines("ab"))
    answer(office, "reject", "accept")
    rerun(office, node="check[0]")
    assert (answer(office, "accept")["status"], payments(office)) == ("succeeded", [20, 20])


def test_an_edit_stays_with_its_line(office):
    office.start(BY_NAME, lines("b"))
    office.decide("edit", input={"sum": 15})
    rerun(office, node="read", output=lines("ab"))
    assert [(task["prompt"], task["input"]) for task in office.tasks()] == [("a", {"sum": 20})]
    assert office.decide()["output"] == {"check": {"items": [{"sum": 20}, {"sum": 15}]}}


@pytest.mark.parametrize("seed", range(12))
def test_each_line_is_asked_about_once_however_the_list_changes(office, seed):
    rng = random.Random(seed)
    names, approved = list("abc"), set()
    office.start(BY_NAME, lines(names))
    for added in "defg":
        if (tasks := office.tasks()) and rng.random() < 0.8:
            task = rng.choice(sorted(tasks, key=lambda each: each["node"]))
            office.reviewer.decide(task, "accept")
            approved.add(task["prompt"])
            office.settle()
        if len(names) > 1 and rng.random() < 0.4:
            names.remove(rng.choice(names))
        else:
            names.append(added)
        rng.shuffle(names)
        rerun(office, node="read", output=lines(names))
        assert sorted(task["prompt"] for task in office.tasks()) == sorted(set(names) - approved)

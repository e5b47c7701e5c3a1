"""A flow may build a reference from what a person types. That must open no file which they could not read."""

from uuid import uuid4

import pytest

from engine.core.errors import InvalidInput
from engine.core.scheduling.answers import Answer
from engine.core.states import Action
from review.tasks.deciding import decide
from review.tasks.guest import Guest
from tests.review.attachments.holdings import asks

BUILT = {"attachment": "{{ (pick.id | lower)[-36:] }}"}


@pytest.fixture
def picking(start, api_as):
    """Starts a run whose second task shows the file that the first names. Returns the first task."""

    def picking(secret, shown=None, **review):
        nodes = {
            "copy": {"tool": "copy_file", "input": {"file": "{{ input.secret }}"}},
            "theirs": asks(queue="elsewhere") | {"needs": ["copy"], "input": {"n": 1}},
            "pick": asks(**review) | {"input": {"id": "", "notes": shown}},
            "look": asks() | {"input": {"file": BUILT}},
        }
        run = start(nodes, {"secret": secret})
        return api_as("reviewer").tasks(run)[0], run["steps"]["copy"]["output"]["file"]

    return picking


@pytest.mark.parametrize("spell", [str, str.upper, f"{str(uuid4())[:30]}{{}}".format], ids=range(3))
def test_a_reviewer_cannot_open_a_withheld_file_by_its_id(picking, file_of, api_as, work, readers, spell):
    task, _ = picking(secret := file_of("admin"))
    answer = {"action": "edit", "output": {"id": spell(secret["attachment"])}}
    reply = api_as("reviewer").post(f"/tasks/{task['id']}/decision", json=answer)
    work()
    assert "reviewer" not in readers(secret)
    assert (reply.status_code, reply.json()["detail"][0]["path"]) == (422, "output.id")
    assert "the id of a file that you may not read" in reply.text


def test_an_id_may_stay_in_its_field_and_go_nowhere_else(picking, file_of, api_as):
    id = (secret := file_of("admin"))["attachment"]
    task, _ = picking(secret, shown=["First", f"See {id}"])
    reviewer, path = api_as("reviewer"), f"/tasks/{task['id']}/decision"
    for moved in ({"output": {"id": id}}, {"output": {"id": {id: 1}}}, {"output": {"id": ""}, "comment": id}):
        assert reviewer.post(path, json={"action": "edit", **moved}).status_code == 422
    reviewer.decide(task, "edit", output={"id": str(uuid4()), "notes": [f"See also {id}"]})


@pytest.mark.parametrize(("who", "owner"), [("reviewer", "reviewer"), ("operator", "admin")])
def test_whoever_may_read_a_file_may_name_it(picking, file_of, api_as, work, who, owner):
    task, _ = picking(file_of("admin"))
    id = file_of(owner)["attachment"]
    api_as(who).decide(task, "edit", output={"id": id})
    work()
    assert api_as("reviewer").tasks()[0]["input"]["file"]["attachment"] == id


def test_a_guest_cannot_name_a_file_that_a_tool_made(picking, file_of):
    guest = Guest("supplier@example.com")
    task, made = picking(file_of("admin"), guest=guest.address)
    with pytest.raises(InvalidInput, match="may not read"):
        decide(task["id"], Answer(action=Action.EDIT, output={"id": made["attachment"]}), user=guest)

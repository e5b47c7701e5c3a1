"""`human` with the form's schema in its input."""

import pytest
from pydantic import BaseModel

from engine.runner import execute_batch

EUROS = {"type": "object", "properties": {"euros": {"type": "number", "maximum": 80}}, "required": ["euros"]}
DOUBLING = {f"n{n}": {"allOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 4} for n in range(12)} | {"n12": {}}


class Address(BaseModel):
    city: str
    pattern: str = ""


class Parcel(BaseModel):
    sender: Address
    to: Address | None


@pytest.fixture
def admin(transactional_db, api_as):
    return api_as("admin")


@pytest.fixture
def ask(admin):
    def ask(given, **node):
        run = admin.start(admin.publish({"name": "ask", "nodes": {"q": {"tool": "human", **node}}}), given)
        execute_batch()
        return admin.run(run)

    return ask


def decide(api, run, action="edit", **body):
    return api.post(f"/tasks/{api.tasks(run)[0]['id']}/decision", json={"action": action, **body})


def test_an_edit_an_acceptance_and_a_rerun_are_checked(admin, ask):
    run = ask({"schema": EUROS, "proposal": {"euros": 99}})
    for refused in (
        decide(admin, run, "accept"),
        decide(admin, run, output={}),
        admin.ask_rerun(run, "q", output={"euros": "all"}),
    ):
        assert (refused.status_code, refused.json()["detail"][0]["path"]) == (422, "output.euros")
    bulk = {"ids": [admin.tasks(run)[0]["id"]], "action": "accept"}
    assert "maximum of 80" in admin.post("/tasks/decisions", json=bulk).text
    assert decide(admin, run, output={"euros": 25}).status_code == 200
    execute_batch()
    assert admin.run(run)["steps"]["q"]["output"] == {"euros": 25}
    assert admin.ask_rerun(run, "q", output={"euros": 81}).status_code == 422


def test_each_item_of_a_map_has_its_own_form(admin, ask):
    items = [{"schema": EUROS}, {"schema": Parcel.model_json_schema()}]
    run = ask({"items": items}, map="{{ input.items }}", input="{{ item }}")
    answer = {"action": "edit", "output": {"euros": 1}}
    statuses = [
        admin.post(f"/tasks/{each['id']}/decision", json=answer).status_code for each in admin.tasks(run)
    ]
    assert sorted(statuses) == [200, 422]


def test_the_task_page_builds_its_form_from_it(admin, ask, client, users):
    run = ask({"prompt": "Where to?", "schema": Parcel.model_json_schema()})
    client.force_login(users["reviewer"])
    assert "City" in client.get(f"/inbox/{admin.tasks(run)[0]['id']}/").text


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "table"}, "Not a valid JSON Schema"),
        ({"properties": 5, "allOf": 5, "$ref": 5}, "Not a valid JSON Schema"),
        ({"type": "string"}, "must be `object`"),
        ({"type": "object", "description": "a" * 70_000}, "TOOLSNODE_MAX_FORM_BYTES"),
        ({"$ref": "#/$defs/n0", "$defs": DOUBLING}, "TOOLSNODE_MAX_FORM_BYTES"),
        ({"properties": {"a": {"pattern": "a" * 1001}}}, "TOOLSNODE_MAX_FORM_PATTERN_LENGTH"),
        ({"properties": {"a": {"$ref": "#"}}}, "refers to itself"),
        ({"$ref": "other.json"}, "not a place in this schema"),
        ({"type": "object", "unevaluatedProperties": False}, "cannot use `unevaluatedProperties`"),
    ],
)
def test_a_bad_schema_fails_the_step_and_opens_no_task(admin, ask, schema, cause):
    run = ask({"schema": schema})
    message = run["steps"]["q"]["error"]["message"]
    assert run["status"] == "failed" and message.startswith("input.schema") and cause in message
    assert not admin.tasks(run)


@pytest.mark.parametrize(
    ("schema", "node"),
    [
        ("public", {}),
        ({"name": "public", "tables": 3}, {}),
        ({"type": "table"}, {"output_schema": {"required": ["ok"]}}),
        (EUROS, {"output_schema": {"required": ["ok"]}}),
    ],
)
def test_data_that_is_named_schema_is_no_form(admin, ask, schema, node):
    assert decide(admin, ask({"schema": schema}, **node), output={"ok": True}).status_code == 200


def test_a_person_can_still_settle_a_step_that_its_schema_failed(admin, ask):
    run = ask({"schema": {"type": "table"}}, review={"on_error": True})
    assert decide(admin, run, output={"ok": True}).status_code == 200

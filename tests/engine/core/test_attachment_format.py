import pytest

from engine.core.attachments import SCHEMA
from engine.core.definition.schemas import Schema
from engine.fault_wording import worded

ID = "0b9f6c1e-5d0a-4a57-9a3e-2f6f1c7d8e90"
REFERENCE = {"attachment": ID, "name": "a.txt", "type": "text/plain", "size": 1}
NO_REFERENCES = [{}, {"attachment": "a.txt"}, {"attachment": 1}, REFERENCE | {"more": 1}]


@pytest.mark.parametrize("value", [*NO_REFERENCES, ID, None, [REFERENCE]], ids=repr)
@pytest.mark.parametrize("field", [SCHEMA, {"format": "attachment"}, {"$ref": "#/$defs/file"}], ids=repr)
def test_the_format_takes_only_a_reference(field, value):
    schema = Schema({"properties": {"default": {"items": field}}, "$defs": {"file": SCHEMA}})
    [fault] = schema.faults({"default": [REFERENCE, value]})
    assert str(fault).startswith("default[1]: It must be the reference that uploading a file gives")
    assert worded(fault).message == "Choose a file."


@pytest.mark.parametrize(
    "field", [SCHEMA | {"type": ["object", "null"]}, {"anyOf": [SCHEMA, {"type": "null"}]}]
)
def test_an_attachment_can_be_optional(field):
    schema = Schema({"properties": {"file": field}})
    assert schema.faults({"file": None}) == schema.faults({"file": REFERENCE}) == []
    assert [worded(each).message for each in schema.faults({"file": {}})] == ["Choose a file."]


def test_data_in_a_schema_is_not_taken_for_the_format():
    assert Schema({"const": SCHEMA}).faults(dict(SCHEMA)) == []


def test_the_faults_of_a_long_list_have_their_places():
    faults = Schema({"items": SCHEMA}).faults([REFERENCE] * 1000 + [{}] * 100)
    assert [fault.path for fault in faults] == [(at,) for at in range(1000, 1050)]

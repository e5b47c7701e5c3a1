"""An output that a person corrects is completed, alike for the step, the decision and the export."""

import json

import pytest

from engine.classifier import import_examples
from engine.core.definition.agreement import fields_of
from engine.core.definition.compiler import check_definition
from engine.core.definition.registry import Registry
from engine.core.errors import InvalidInput
from engine.core.scheduling.corrections import completed_output
from engine.tools.llm import Llm
from review.quality.labels import agrees, labels
from review.tasks.apply_decision import settle_due
from review.web.forms.editor import Editor
from tests.review.forms import Form
from tests.review.learning.team import ROWS, flow

CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
MEASURES = {"confidence": 0.7, "confidence_method": "logprobs", "usage": {"total_tokens": 9}}


def reply(words, **message):
    return {"text": words, "message": {"role": "assistant", "content": words, **message}}


DRAFT = reply("Go away.") | MEASURES | {"confidence_by_field": {"text": 0.7}}
CORRECTED = DRAFT | reply("Sorry.")
CORRECTED |= {"confidence": 1, "confidence_method": "human", "confidence_by_field": {"text": 1}}


def llm(**node):
    registry = Registry()
    registry.add(Llm())
    return check_definition({"name": "f", "nodes": {"n": {"tool": "llm", **node}}}, registry, {}).nodes["n"]


@pytest.fixture
def draft(pause):
    """The task on a step that gave `DRAFT`, under the schema of `llm`."""
    return pause({"text": ""}, output=DRAFT, output_schema=Llm.output_schema)


def everywhere(admin, task):
    """The output as the next step, the decision and the export have it."""
    export = b"".join(admin.get("/decisions/export", {"format": "jsonl"}).streaming_content)
    decided = admin.get(f"/tasks/{task['id']}").json()["decision"]
    return [admin.run(task["run"])["steps"]["last"]["input"], decided["output"], json.loads(export)["final"]]


@pytest.mark.parametrize(
    "given",
    [DRAFT | {"text": "Sorry."}, DRAFT | {"message": reply("Sorry.")["message"]}, {"text": "Sorry."}],
    ids=["text", "content", "text alone"],
)
def test_a_draft_is_corrected_in_both_its_fields(draft, admin, work, given):
    admin.decide(draft, "edit", output=given)
    work()
    assert everywhere(admin, draft) == [CORRECTED] * 3


def test_a_held_correction_is_stored_as_it_will_take_effect(hold, draft, admin, work):
    assert admin.decide(draft, "edit", output={"text": "Sorry."})["answers"][0]["output"] == CORRECTED
    hold()
    settle_due()
    work()
    assert everywhere(admin, draft) == [CORRECTED] * 3


def test_a_reruns_new_output_is_completed_too(draft, admin, work):
    admin.decide(draft)
    work()
    assert (
        admin.ask_rerun(draft["run"], "judge", output={"text": "Sorry."}, confirm_effects=True).status_code
        < 300
    )
    work()
    assert admin.run(draft["run"])["steps"]["last"]["input"] == CORRECTED


def test_the_form_shows_a_draft_once(draft, admin, sign_in, work):
    form = Form(Editor("output", Llm.output_schema, DRAFT))
    assert [name for name, text in form.posted.items() if "Go away." in text] == ["output-0"]

    pages, posted = sign_in("reviewer"), form.posted | {"intent": "answer", "output-0": "Sorry."}
    assert pages.post(f"/inbox/{draft['id']}/changes/output/", posted).text.count("Sorry") == 1
    pages.post(f"/inbox/{draft['id']}/decision/", posted)
    work()
    assert everywhere(admin, draft) == [CORRECTED] * 3


def test_a_draft_can_be_edited_as_json_and_then_again_as_a_form():
    editor = Editor("output", Llm.output_schema, DRAFT)
    typed = json.dumps(DRAFT | {"message": reply("First.")["message"]})
    editor.read({"output-raw": "1", "output": typed, "change": "raw output"})
    posted = Form(editor).posted
    assert posted["output-0"] == "First."

    editor = Editor("output", Llm.output_schema, DRAFT)
    editor.read(posted | {"output-0": "Second."})
    assert editor.value == DRAFT | reply("Second.")


def test_two_new_wordings_are_refused_and_what_was_typed_is_kept():
    both = DRAFT | reply("One.") | {"text": "Another."}
    with pytest.raises(InvalidInput, match=r"output\.text.*must be the same text"):
        completed_output(llm(), DRAFT, both)

    editor = Editor("output", Llm.output_schema, DRAFT)
    editor.read({"output-raw": "1", "output": json.dumps(both)})
    assert (len(editor.faults), json.loads(Form(editor).posted["output"])) == (1, both)


def test_tool_calls_stay_only_if_the_person_keeps_them():
    calling = {"text": "", "message": reply(None, tool_calls=[CALL])["message"]}
    assert completed_output(llm(), calling, calling) == calling
    assert completed_output(llm(), calling, calling | {"text": "Wait."}) == reply("Wait.", tool_calls=[CALL])
    assert completed_output(llm(), calling, {"text": "No."}) == reply("No.")


def test_replies_are_followed_inside_the_output_of_a_map_or_a_sub_flow():
    node, before = llm(output_schema={}), {"items": [reply("a"), reply("b")], "last": reply("c")}
    given = {"items": [reply("b") | {"text": "B"}], "last": reply("c") | {"text": "C"}}
    assert completed_output(node, before, given) == {"items": [reply("B")], "last": reply("C")}


def test_an_answer_in_place_of_a_failed_call_is_a_whole_one():
    assert completed_output(llm(), None, {"text": "Hello."}) == reply("Hello.") | {"confidence": 1}


@pytest.mark.parametrize(
    ("given", "confidence", "by_field"),
    [
        ({"label": "spam", "why": "w"}, 1, {"label": 1, "why": 0.9}),
        ({"label": "spam", "why": "w", "confidence": 0.7}, 1, {"label": 1, "why": 0.9}),
        ({"label": "spam", "why": "w", "confidence": 0.6}, 0.6, {"label": 1, "why": 0.9}),
        ({"label": "ok", "why": "w"}, 0.7, {"label": 0.7, "why": 0.9}),
    ],
)
def test_a_changed_answer_is_certain_unless_the_person_says_otherwise(given, confidence, by_field):
    node = llm(config={"schema": {"type": "object", "properties": {"label": {}, "why": {}}}})
    proposal = {"label": "ok", "why": "w", **MEASURES, "confidence_by_field": {"label": 0.7, "why": 0.9}}
    output = completed_output(node, proposal, given)

    assert (output["confidence"], output["confidence_by_field"]) == (confidence, by_field)
    assert completed_output(node, proposal, output) == output
    assert agrees(output, proposal, fields_of(node)) == (given["label"] == "ok")


@pytest.mark.parametrize(("schema", "confidence"), [({}, "high"), ({}, 70), ({"maximum": 0.9}, 0.7)])
def test_a_confidence_on_another_scale_is_left_alone(schema, confidence):
    node, given = llm(output_schema={"properties": {"confidence": schema}}), {"confidence": confidence}
    assert completed_output(node, given | {"label": "a"}, given | {"label": "b"})["confidence"] == confidence


def test_read_only_fields_are_found_behind_references_and_in_objects():
    schema = {"$defs": {"id": {"readOnly": True}}}
    schema["properties"] = {"payee": {"properties": {"id": {"$ref": "#/$defs/id"}}}}
    proposal = {"payee": {"id": 7, "name": "a"}, "note": "dropped"}
    output = completed_output(llm(output_schema=schema), proposal, {"payee": {"name": "b"}})
    assert output == {"payee": {"id": 7, "name": "b"}}


@pytest.mark.parametrize("own", [{}, {"output_schema": {"properties": {"label": {"type": "string"}}}}])
def test_a_label_alone_is_a_whole_answer_to_classify(admin, work, own):
    import_examples("help", ROWS)
    definition = flow()
    definition["nodes"]["intent"] |= own
    definition["nodes"]["next"] = {"tool": "echo", "input": {"sure": "{{ intent.confidence }}"}}
    run = admin.start(admin.publish(definition), {"text": "Where is my parcel?"})
    work()
    [task] = admin.tasks()
    admin.decide(task, "edit", output={"label": "refund"})
    work()

    steps = admin.run(run)["steps"]
    assert steps["intent"]["output"] == task["output"] | {"label": "refund", "confidence": 1}
    assert steps["next"]["output"] == {"sure": 1}
    [label] = labels("triage", "intent", drawn=None)
    assert (label.answer["label"], label.confidence) == ("refund", task["confidence"])


def test_an_edited_input_is_stored_as_the_step_got_it(admin, work):
    schema = {"properties": {"n": {"type": "integer"}}}
    admin.publish({"name": "inner", "input_schema": schema, "nodes": {"say": {"tool": "echo"}}})
    outer = {"name": "outer", "nodes": {"sub": {"flow": "inner", "review": {"before": True}}}}
    admin.start(admin.publish(outer), {"n": 1})
    work()
    [task] = admin.tasks()
    assert admin.decide(task, "edit", input={"n": "2"})["decision"]["input"] == {"n": 2}

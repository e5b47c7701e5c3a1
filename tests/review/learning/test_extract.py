import json
import random
import re
from pathlib import Path

import pytest

from engine.classifier import import_examples
from engine.core.definition.compiler import compile_published
from engine.core.definition.dotted_paths import leaves
from engine.core.definition.registry import Registry
from engine.core.definition.tool import ToolsNode
from engine.core.scheduling.corrected_sources import corrected_sources
from engine.core.scheduling.corrections import completed_output
from review.quality.fingerprints import confidence_methods, example_set
from tests.review.learning.clerk import SCHEMA, flow
from tests.review.learning.team import ROWS
from tests.support.documents import HEIGHT, ROW, TOP, receipt_pdf, text_pdf

ITEM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "price": {"type": "number"}},
    "required": ["name"],
}
INVOICE = {
    "type": "object",
    "properties": {
        "seller": {"type": "object", "properties": {"name": {"type": "string"}, "vat": {"type": "string"}}},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
        "total": {"type": "number"},
        "order": {"type": ["string", "null"]},
    },
    "required": ["total", "order"],
    "additionalProperties": False,
    "$defs": {"item": ITEM},
}
PRINTED = text_pdf(
    ["Harbour Books", ("Pencil", "2.00"), ("Eraser", "2.00"), ("Pencil", "2.00"), ("Due", "6.00")]
)
ITEMS = [{"name": name, "price": 2} for name in ("Pencil", "Eraser", "Pencil")]
ANSWER = {"seller": {"name": "Harbour Books", "vat": None}, "items": ITEMS, "total": 6}


def rows_of(output):
    """The printed row of each source, from 0."""
    middles = {path: (source["box"][1] + source["box"][3]) / 2 for path, source in output["sources"].items()}
    return {path: round((middle * HEIGHT - TOP) / ROW) for path, middle in middles.items()}


@pytest.fixture
def ask_model(clerk, model):
    def ask(answer, review=False, **config):
        model.script = [json.dumps(answer)]
        clerk.api.publish(flow({"examples": None, "schema": INVOICE, "samples": 2, **config}, review))
        return clerk.send(PRINTED)

    return ask


def test_the_small_model_gives_typed_values_with_their_places(clerk, receipts):
    clerk.api.publish(flow(review={"below": 0.3}))
    output = clerk.send(receipt_pdf())["output"]["read"]
    assert output.items() >= {"company": "MAPLE BAKERY LTD", "date": "2025-03-14", "total": 12.5}.items()
    assert rows_of(output) == {"company": 0, "date": 2, "total": 5}
    assert output["confidence"] == min(output["confidence_by_field"].values())
    assert (output["model"], "address" in output) == ("receipts@1", False)


def test_a_missing_or_unfit_field_asks_a_person_even_without_a_review_rule(clerk, receipts):
    clerk.api.publish(flow(review=False))
    run = clerk.send(text_pdf(["Dear customer", "Thank you for your letter"]))
    [task] = clerk.api.tasks(run)
    proposal = run["steps"]["read"]["proposal"]
    assert "total" not in proposal and "date" not in proposal
    assert (proposal["confidence"], proposal["confidence_by_field"]["total"]) == (0, 0)
    assert "required field total" in task["prompt"]
    assert clerk.api.post(f"/tasks/{task['id']}/decision", json={"action": "accept"}).status_code == 422
    output = clerk.answer(run, total=3)
    assert (output["confidence"], output["confidence_by_field"], output["sources"]) == (1, {"total": 1}, {})

    clerk.api.publish(
        flow({"schema": SCHEMA | {"properties": {"total": {"type": "number", "maximum": 5}}}}, False)
    )
    assert clerk.send(receipt_pdf())["steps"]["read"]["proposal"]["confidence_by_field"] == {"total": 0}


def test_each_line_item_is_located_in_its_own_row(ask_model, model):
    output = ask_model(ANSWER | {"order": ""}, {"below": 0.9})["output"]["read"]
    assert (output["seller"], output["items"], output["order"]) == ({"name": "Harbour Books"}, ITEMS, None)
    items = {f"items.{at}.{name}": at + 1 for at in range(3) for name in ("name", "price")}
    assert rows_of(output) == {"seller.name": 0, "total": 4} | items
    assert (output["confidence"], output["confidence_method"]) == (1, "agreement")
    assert "Eraser" in model.requests[0]["messages"][-1]["content"]
    assert "required" not in json.dumps(model.requests[0]["response_format"])


def test_the_models_tokens_are_in_the_runs_usage(ask_model):
    assert ask_model(ANSWER, confidence="none")["usage"] == {
        "prompt_tokens": 90,
        "completion_tokens": 10,
        "cost": None,
    }


def test_a_value_that_is_not_in_the_document_has_no_source_and_a_low_confidence(ask_model):
    step = ask_model(ANSWER | {"total": 66}, {"below": 0.5})["steps"]["read"]
    assert step["status"] == "waiting" and "total" not in step["proposal"]["sources"]
    assert step["proposal"]["confidence"] == step["proposal"]["confidence_by_field"]["total"] == 0.1
    counted = ask_model(ANSWER | {"order": "A-77"}, {"below": 0.5}, confidence_fields=["total"])
    assert counted["status"] == "succeeded"
    assert ask_model({"items": [{"price": 2}], "total": 6})["status"] == "waiting"
    assert ask_model(ANSWER, {"below": 0.1}, confidence="logprobs")["status"] == "waiting"


def test_an_edit_leaves_no_source_or_confidence_of_an_old_value(ask_model, clerk):
    run = ask_model(ANSWER | {"order": "A-77", "total": 2}, {"below": 1})
    proposal = run["steps"]["read"]["proposal"]
    output = clerk.answer(run, **proposal | {"items": ITEMS[1:], "total": 6, "seller": {}})
    assert rows_of(output) == {"items.0.name": 2, "items.0.price": 2, "items.1.name": 1, "items.1.price": 1}
    assert output["confidence_by_field"] == dict.fromkeys([*output["sources"], "total"], 1) | {"order": 0.1}

    clicked = {"page": 1, "box": [0.1, 0.2, 0.3, 0.4]}
    edit = proposal | {"total": 6, "sources": proposal["sources"] | {"total": clicked}}
    assert clerk.answer(clerk.send(PRINTED), **edit)["sources"] == edit["sources"]


def test_publishing_says_what_is_wrong(clerk, receipts, monkeypatch):
    def refusal(fields=None, **config):
        schema = {"schema": {"type": "object", "properties": fields}} if fields else {}
        answer = clerk.api.put("/flows/expenses", json=flow(schema | config))
        assert answer.status_code == 422
        return answer.text

    import_examples("help", ROWS)
    assert "Lists need the language model" in refusal({"items": {"type": "array", "items": ITEM}})
    assert "may not have a field 'sources'" in refusal({"sources": {}})
    assert "may not have a field 'confidence'" in refusal({"confidence": {}}, examples=None)
    assert "may not have a dot" in refusal({"a.b": {}})
    assert "'total'" in refusal({"totel": {"type": "number"}})
    assert "`temperature` is for the language model" in refusal(temperature=1)
    assert "has no model 4" in refusal(model=4)
    assert "needs `examples`" in refusal(examples=None, model=1)
    assert "holds texts, which are for `classify`" in refusal(examples="help")
    classify = {"name": "c", "nodes": {"c": {"tool": "classify", "config": {"examples": "receipts"}}}}
    assert "holds documents, which are for `extract`" in clerk.api.put("/flows/c", json=classify).text
    monkeypatch.setattr("engine.documents.extra.is_installed", lambda: False)
    assert "pip install '.[documents]'" in refusal()


def test_corrected_sources_stay_true_of_their_values_under_any_edit():
    chance = random.Random(7)

    def row():
        return {name: chance.randrange(3) for name in chance.sample("abc", 2)}

    for _ in range(500):
        before = {"items": [row() for _ in range(chance.randrange(5))], "one": row()}
        sources = {path: {"at": path} for path, _ in leaves(before)}
        proposal = before | {"sources": sources, "confidence_by_field": dict.fromkeys(sources, 0.5)}
        pool = [*before["items"], row(), row()]
        after = {"items": chance.sample(pool, chance.randrange(len(pool))), "one": row()}
        output = proposal | after
        output |= (corrected := corrected_sources(proposal, output, list(before)))
        assert corrected_sources(proposal, output, list(before)) == corrected
        for path, value in leaves(after):
            source = output["sources"].get(path)
            assert output["confidence_by_field"][path] == (0.5 if source else 1)
            assert source is None or dict(leaves(before))[source["at"]] == value


def test_a_sites_own_tool_named_extract_is_treated_as_any_other():
    class Own(ToolsNode):
        name = "extract"

    registry = Registry()
    registry.add(Own)
    config = {"schema": "invoice", "examples": "some"}
    node = compile_published(
        {"name": "own", "nodes": {"read": {"tool": "extract", "config": config}}}, registry, {}
    ).nodes["read"]
    assert completed_output(node, {"a": 1}, {"a": 2}) == {"a": 2}
    assert (example_set(node), confidence_methods(node)) == (None, [None])


def test_the_flows_in_the_docs_can_be_published(clerk, receipts):
    page = (Path(__file__).parents[3] / "docs/documents.md").read_text()
    published = [clerk.api.publish(text) for text in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)]
    assert published == ["letters", "invoices", "expenses"]

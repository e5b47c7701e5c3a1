import asyncio
import io
import json

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from engine import ExecutionContext, ToolError
from engine.classifier import import_examples
from engine.core.definition.schemas import Schema
from engine.core.errors import InvalidInput
from engine.models import Example, ExampleSet, TrainedModel
from engine.tools.classify import Classify

pytestmark = pytest.mark.django_db(transaction=True)

ROWS = [
    ("Where is my parcel?", "delivery"),
    ("The parcel has not arrived", "delivery"),
    ("Track my parcel please", "delivery"),
    ("I want a refund", "refund"),
    ("Please refund my money", "refund"),
    ("How long does a refund take?", "refund"),
    ("I forgot my password", "account"),
    ("Reset the password for me", "account"),
]
CSV = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)
CONFIG = {"examples": "help"}
ADD = "/admin/engine/exampleset/add/"


def classify(text, examples="help"):
    return asyncio.run(Classify().execute({"text": text}, ExecutionContext(config={"examples": examples})))


def test_it_labels_new_text_and_is_unsure_of_text_unlike_any_example():
    import_examples("help", ROWS)
    sure, unsure = classify("my PARCEL is late"), classify("zebra xylophone")
    assert (sure["label"], sure["model"]) == ("delivery", "help@1")
    assert sure["confidence"] > 0.7 > 0.55 > unsure["confidence"]
    assert sum(each["confidence"] for each in [sure, *sure["alternatives"]]) == pytest.approx(1, abs=1e-4)
    assert classify("")["confidence"] == pytest.approx(1 / 3, abs=1e-4)
    assert Schema(Classify.output_schema).faults(sure) == []
    assert Schema(Classify.output_schema).faults({"label": "refund"}) == []


def test_two_chinese_examples_are_enough():
    import_examples("中文", [("我的快递还没有到", "物流"), ("我想申请退款", "退款")])
    assert [classify(text, "中文")["label"] for text in ("快递在哪里", "怎么退款")] == ["物流", "退款"]


def test_only_changed_examples_train_again_and_the_new_model_serves_at_once():
    assert import_examples("help", ROWS).trained
    before = Classify().version_for(CONFIG)
    assert not import_examples("help", ROWS[::-1] + ROWS[:1]).trained
    assert classify("hello")["model"] == "help@1"

    assert import_examples("help", [*ROWS, ("hello\x00 there", "greeting")]).trained
    assert (classify("hello there")["label"], classify("")["model"]) == ("greeting", "help@2")
    assert Classify().version_for(CONFIG) != before
    assert Classify().choices_for(CONFIG) == {"label": ["account", "delivery", "greeting", "refund"]}
    assert Example.objects.count() == len(ROWS) + 1


def test_spellings_of_one_label_are_merged_and_reported():
    imported = import_examples("help", [*ROWS, ("a", "Refund."), ("b", "café"), ("c", "cafe\u0301")])
    assert imported.respelled == {"Refund.": "refund", "cafe\u0301": "café"}
    assert imported.model.label_counts == {"account": 2, "café": 2, "delivery": 3, "refund": 4}


def test_a_model_is_stored_as_plain_arrays():
    stored = import_examples("help", ROWS).model.arrays
    with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
        assert {name: arrays[name].dtype.kind for name in arrays} == {
            "terms": "u",
            "idf": "f",
            "labels": "u",
            "weights": "f",
            "bias": "f",
        }


def test_an_unknown_set_is_named_with_the_nearest():
    import_examples("help", ROWS)
    assert not Classify().check_config(CONFIG)
    assert "Did you mean 'help'?" in Classify().check_config({"examples": "halp"})[0]
    with pytest.raises(ToolError, match="Unknown example set 'halp'"):
        classify("text", "halp")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:3], "These have 1"),
        ([], "These have 0"),
        ([*ROWS, (" ", "x")], r"rows\[8\]\.text: It is empty"),
    ],
)
def test_bad_rows_leave_the_set_as_it_was(rows, message):
    import_examples("help", ROWS)
    with pytest.raises(InvalidInput, match=message):
        import_examples("help", rows)
    assert (Example.objects.count(), TrainedModel.objects.count()) == (len(ROWS), 1)


def test_the_command_imports_a_file_or_names_its_bad_lines(tmp_path, capsys):
    file = tmp_path / "rows.csv"
    file.write_text(CSV + "no label,\n")
    with pytest.raises(CommandError, match="line 10: label: It is empty"):
        call_command("examples", "import", "help", file)
    file.write_text(CSV.replace("label", "Intent"))
    call_command("examples", "import", "help", file, "--label-column", "intent")
    assert json.loads(capsys.readouterr().out).items() >= {"version": 1, "examples": 8, "labels": 3}.items()


def test_an_admin_uploads_replaces_and_deletes_a_set(client, users):
    def upload(url, text):
        return client.post(
            url, {"name": "help", "file": SimpleUploadedFile("a.csv", text.encode())}, follow=True
        )

    client.force_login(users["admin"])
    assert "Line 2: label: It is empty" in upload(ADD, "text,label\nhi,\n").text
    page = upload(ADD, CSV + "<script>,account\n")
    assert "Trained the model help@1" in page.text
    assert "&lt;script&gt;" in page.text
    assert "This set exists" in upload(ADD, CSV).text
    url = page.redirect_chain[-1][0]
    assert "Trained the model help@2" in upload(url, CSV).text
    assert ">help</a>" in client.get(ADD.removesuffix("add/")).text
    client.post(url.replace("change", "delete"), {"post": "yes"})
    assert not ExampleSet.objects.exists()


@pytest.mark.parametrize("role", ["operator", "reviewer", "viewer"])
def test_nobody_else_uploads(client, users, role):
    client.force_login(users[role])
    answer = client.post(ADD, {"name": "help", "file": SimpleUploadedFile("a.csv", CSV.encode())})
    assert answer.status_code in (302, 403)
    assert not ExampleSet.objects.exists()

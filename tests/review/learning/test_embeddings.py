import os
import sys
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

from engine import ToolError
from engine.classifier import encoder, import_examples, predict
from engine.core.errors import InvalidInput
from tests.review.learning.team import ROWS


@pytest.fixture
def model():
    try:
        encoder.embed(["Is the model here?"])
    except ToolError as error:
        pytest.skip(f"all-MiniLM-L6-v2 cannot be fetched from the model hub: {error}")


def test_embeddings_know_synonyms_and_retraining_embeds_only_new_texts(model, team, monkeypatch):
    assert import_examples("help", ROWS, "embeddings").trained
    answers = predict("help", None, ["shipment tracking", "reimburse", "\x00" + "long " * 5000, ""])
    assert [each["label"] for each in answers[:2]] == ["delivery", "refund"]
    assert predict("help", None, ["reimburse"]) == answers[1:2]

    team.teach("I forgot my password", "account")
    embedded, embed = [], encoder.embed
    monkeypatch.setattr(encoder, "embed", lambda texts: embedded.extend(texts) or embed(texts))
    assert team.retrain()["retraining"]["model"] == 3
    assert embedded == ["I forgot my password"]
    assert predict("help", 3, ["cannot remember my login"])[0]["label"] == "account"


def test_telemetry_is_off_before_onnx_runtime_is_imported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ToolError, match="extra"):
        encoder._load("a folder that was not loaded before")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_the_model_can_come_from_a_folder(model, settings, tmp_path):
    settings.TOOLSNODE_EMBEDDINGS_FOLDER = str(tmp_path)
    with pytest.raises(ToolError, match="TOOLSNODE_EMBEDDINGS_FOLDER"):
        encoder.embed(["from a folder"])
    copy = Path(try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "tokenizer.json")).parent
    settings.TOOLSNODE_EMBEDDINGS_FOLDER = str(copy)
    assert (encoder.embed(["from a folder"]) ** 2).sum() == pytest.approx(1)


def test_without_the_extra_the_message_says_what_to_install(db, monkeypatch, settings, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    settings.TOOLSNODE_EMBEDDINGS_FOLDER = str(tmp_path)
    with pytest.raises(InvalidInput, match=r"pip install '\.\[embeddings\]'"):
        import_examples("help", ROWS, "embeddings")
    with pytest.raises(ToolError, match=r"pip install '\.\[embeddings\]'"):
        encoder.embed(["without the extra"])

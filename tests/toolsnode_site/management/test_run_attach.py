import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from engine.actors import SYSTEM
from engine.core.attachments import SCHEMA
from engine.core.errors import InvalidInput
from engine.core.limits import LIMITS
from engine.flows.versions import publish_flow
from engine.models import Attachment, Run, RunAttachment, Upload
from engine.transitions.idempotency_keys import KeyReused

PROPERTIES = {"document": SCHEMA, "account": {"type": "integer"}, "more": {"type": "array", "items": SCHEMA}}
INPUT = {"type": "object", "properties": PROPERTIES, "required": ["document"]}
FLOW = {"name": "invoices", "input_schema": INPUT, "nodes": {"a": {"tool": "echo"}}}


@pytest.fixture
def run(transactional_db, tmp_path, monkeypatch):
    publish_flow(FLOW, user=SYSTEM)
    monkeypatch.chdir(tmp_path)
    for name in ("in/b.pdf", "in/a.pdf", "in/.DS_Store", "in/Thumbs.db", "in/old/c.pdf", "none/.hidden"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)

    def run(arguments):
        call_command("run", "invoices", *arguments.split(), stdout=(output := StringIO()))
        return [json.loads(line) for line in output.getvalue().splitlines()]

    return run


def test_files_join_the_other_input(run):
    [started] = run(
        '--attach document=in/a.pdf --attach more=in/b.pdf --attach more=in/a.pdf --input {"account":7}'
    )
    input = started["input"]
    assert (input["account"], input["document"]["name"]) == (7, "a.pdf")
    assert [each["name"] for each in input["more"]] == ["b.pdf", "a.pdf"]
    assert RunAttachment.objects.count() == 3


def test_a_key_makes_it_safe_to_repeat(run, tmp_path):
    command = "--attach document=in/a.pdf --idempotency-key k"
    assert run(command)[0]["id"] == run(command)[0]["id"]
    (tmp_path / "in/a.pdf").write_text("Another invoice")
    with pytest.raises(KeyReused):
        run(command)


def test_a_folder_starts_each_of_its_files_once(run, tmp_path, capsys):
    runs = run('--attach document=in --input {"account":7}')
    assert [(each["line"], each["document"], each["input"]["account"]) for each in runs] == [
        (1, "a.pdf", 7),
        (2, "b.pdf", 7),
    ]
    assert "Passing over the folder in/old" in capsys.readouterr().err
    (tmp_path / "in/c.pdf").write_text("New")
    with pytest.raises(CommandError, match=r"2 of 3 files .* --skip-bad-rows .* --again"):
        run("--attach document=in")
    assert "a.pdf: It has already been started" in capsys.readouterr().err
    assert Upload.objects.count() == 1
    assert [each["document"] for each in run("--attach document=in --skip-bad-rows")] == ["c.pdf"]
    assert len(run("--attach document=in --again")) == 3


def test_a_file_over_the_limit_is_named(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(LIMITS, "max_attachment_bytes", 10)
    (tmp_path / "in/b.pdf").write_text("x" * 11)
    with pytest.raises(CommandError, match=r"b\.pdf.*TOOLSNODE_MAX_ATTACHMENT_BYTES"):
        run("--attach document=in/b.pdf")
    assert [each["document"] for each in run("--attach document=in --skip-bad-rows")] == ["a.pdf"]
    assert "b.pdf: It was not stored" in capsys.readouterr().err


def test_every_row_of_a_file_gets_the_attachment(run, tmp_path):
    (tmp_path / "rows.csv").write_text("account\n1\n2\n")
    runs = run("--file rows.csv --attach document=in/a.pdf")
    assert [(each["input"]["account"], each["input"]["document"]["name"]) for each in runs] == [
        (1, "a.pdf"),
        (2, "a.pdf"),
    ]
    assert RunAttachment.objects.count() == 2
    (tmp_path / "rows.csv").write_text("account\n2\n1\n")
    with pytest.raises(CommandError, match="already been started"):
        run("--file rows.csv --attach document=in/a.pdf")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give --input, --file or --attach"),
        ("--attach in/a.pdf", "FIELD=PATH"),
        ("--attach document=absent.pdf", "absent.pdf: It cannot be read: No such file"),
        ("--attach document=none", "none: The folder has no files"),
        ("--attach documnet=in/a.pdf", "documnet.*document"),
        ("--attach account=in/a.pdf", "does not take a file"),
        ("--attach document=in/a.pdf --attach document=in/b.pdf", "given twice"),
        ("--attach document=in --file rows.csv", "no folder"),
        ("--attach document=in --idempotency-key k", "for one run"),
        ("--attach document=in/a.pdf --again", "goes with --file or a folder"),
        ('--attach document=in --input {"account":"x"}', "input.account"),
    ],
)
def test_a_refusal_names_its_cause_and_stores_nothing(run, arguments, message):
    with pytest.raises((CommandError, InvalidInput), match=message):
        run(arguments)
    assert not (Run.objects.exists() or Attachment.objects.exists())


def test_a_name_that_is_not_utf8_keeps_its_other_letters(run, tmp_path):
    (tmp_path / "none/caf\udce9 bill.pdf").write_text("A bill")
    [started] = run("--attach document=none")
    assert started["input"]["document"]["name"] == "caf\ufffd bill.pdf"

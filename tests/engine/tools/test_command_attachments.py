import sys
from pathlib import Path

import pytest

from engine import OutcomeUnknown
from engine.core.limits import LIMITS
from engine.tools.command import Command

COMMAND = Command()
SPOIL = """
import json, os, sys
seen = {path: open(path).read() for path in sys.argv[1:]}
for path in seen:
    open(path, "w").write("spoilt")
print(json.dumps([os.getcwd(), seen]))
"""


@pytest.fixture(autouse=True)
def _programs(settings):
    settings.TOOLSNODE_COMMANDS = {"python": [sys.executable, "-ISc"], "sh": "sh -c"}


async def test_a_program_gets_private_copies_under_safe_names(call, files):
    names = ["--help", "--help", "$(a b);é.txt", "x" * 250 + ".pdf"]
    attached = [await files.attach(str(index).encode(), name) for index, name in enumerate(names)]
    attached[0]["name"] = "../../forged"
    output = await call(COMMAND, {"attachments": attached}, program="python", args=[SPOIL], json=True)
    home, seen = output["data"]
    assert seen == {
        "./input/1---help": "0",
        "./input/2---help": "1",
        "./input/3-_a_b_.txt": "2",
        f"./input/4-{'x' * 96}.pdf": "3",
    }
    assert not any(Path(home).parent.glob(Path(home).name))


async def test_the_files_that_it_writes_become_attachments(call, files):
    script = "printf B > output/b.txt; printf A > output/a.txt; printf no > other"
    output = await call(COMMAND, program="sh", args=[script], attach_output=True)
    assert [(each["name"], await files.read(each)) for each in output["attachments"]] == [
        ("a.txt", b"A"),
        ("b.txt", b"B"),
    ]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo x > own; ln -s ../own output/link", "'link' is not a plain"),
        ("rmdir output; ln -s . output", "'output' is a link"),
        ("mkfifo output/pipe", "'pipe' is not a plain"),
        ("touch output/a output/b output/c", "TOOLSNODE_CALL_ATTACHMENTS"),
        ("echo 123456 > output/a; echo 123456 > output/b", "TOOLSNODE_MAX_ATTACHMENT_BYTES"),
    ],
)
async def test_output_that_cannot_be_stored_does_not_hide_that_the_program_ran(
    failure, settings, monkeypatch, script, cause
):
    settings.TOOLSNODE_CALL_ATTACHMENTS = 2
    monkeypatch.setattr(LIMITS, "max_attachment_bytes", 10)
    error = await failure(COMMAND, program="sh", args=[script], attach_output=True)
    assert isinstance(error, OutcomeUnknown)
    assert cause in str(error)
    harmless = await failure(COMMAND, program="sh", args=[script], attach_output=True, effect="none")
    assert harmless.retryable is False

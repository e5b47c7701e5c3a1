import asyncio
import sys

import psutil
import pytest

from engine import OutcomeUnknown
from engine.tools.command import Command
from tests.support.waiting import until

COMMAND = Command()
SPAWN = """
import pathlib, subprocess, sys
child = subprocess.Popen(["sleep", "600"])
pathlib.Path(sys.argv[1]).write_text(str(child.pid))
"""


@pytest.fixture(autouse=True)
def _programs(settings):
    settings.TOOLSNODE_COMMANDS = {
        "python": [sys.executable, "-ISc"],
        "say": "printf '%s|'",
        "gone": "/no/such",
    }
    settings.TOOLSNODE_COMMAND_MAX_BYTES = 500_000


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_arguments_meet_no_shell(call):
    output = await call(COMMAND, {"args": ["$HOME; *", 3]}, program="say")
    assert output == {"code": 0, "stdout": "$HOME; *|3|", "stderr": ""}


async def test_a_value_cannot_pose_as_an_option(call, failure):
    assert "option" in str(await failure(COMMAND, {"args": ["-v"]}, program="say"))
    assert (await call(COMMAND, {"args": ["-v"]}, program="say", args=["--"]))["stdout"] == "--|-v|"


async def test_a_long_input_is_passed_whether_or_not_it_is_read(call):
    input = {"stdin": "é" * 100_000}
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"
    assert (await call(COMMAND, input, program="python", args=[code]))["stdout"] == input["stdin"]
    assert (await call(COMMAND, input, program="say"))["code"] == 0


async def test_the_environment_has_no_credential_or_setting(call, monkeypatch):
    for name in ("TOOLSNODE_CREDENTIAL_API", "DATABASE_URL", "PGPASSWORD"):
        monkeypatch.setenv(name, "secret")
    code = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = (await call(COMMAND, program="python", args=[code], json=True))["data"]
    assert set(seen) <= {"PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "HOME", "TMPDIR", "IDEMPOTENCY_KEY"}
    assert seen["IDEMPOTENCY_KEY"] == "key-1"


async def test_an_exit_code_fails_the_step_unless_accepted(call, failure):
    config = {"program": "python", "args": ["raise SystemExit('no such order')"]}
    error = await failure(COMMAND, **config)
    assert (str(error), error.retryable) == ("The program 'python' exited with 1. no such order", None)
    assert (await call(COMMAND, accept_codes=[1], **config))["code"] == 1


async def test_only_listed_programs_run(failure):
    assert "Did you mean 'say'" in COMMAND.check_config({"program": "sat"})[0]
    assert (await failure(COMMAND, program="gone")).retryable is True


async def test_endless_output_is_stopped(failure):
    config = {"program": "python", "args": ["while True: print('x' * 999)"]}
    assert "TOOLSNODE_COMMAND_MAX_BYTES" in str(await failure(COMMAND, effect="none", **config))
    assert isinstance(await failure(COMMAND, **config), OutcomeUnknown)


async def test_cancelling_kills_the_programs_children(call, tmp_path):
    note = tmp_path / "pid"
    task = asyncio.create_task(call(COMMAND, program="python", args=[f"{SPAWN}child.wait()", str(note)]))
    await asyncio.to_thread(until, lambda: note.exists() and note.read_text())
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    until(lambda: has_ended(int(note.read_text())))


async def test_a_child_left_in_the_background_is_killed(call, tmp_path):
    await call(COMMAND, program="python", args=[SPAWN, str(tmp_path / "pid")])
    until(lambda: has_ended(int((tmp_path / "pid").read_text())))

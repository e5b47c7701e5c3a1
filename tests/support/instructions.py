"""Runs the commands of a page of instructions, and compares what they print with what the page shows."""

import os
import re
import sys
from pathlib import Path

from tests.support.processes import Process, require
from tests.support.waiting import until


def includes(actual, shown):
    if isinstance(shown, dict):
        return all(includes(actual[key], value) for key, value in shown.items())
    if isinstance(shown, list):
        return len(actual) == len(shown) and all(map(includes, actual, shown))
    return actual == shown


def run_commands(site, script):
    """Runs them in one shell in the site's folder, stopping at the first failure. Returns their stdout."""
    require("curl", "curl")
    unset = dict.fromkeys(["TOOLSNODE_TOOLS", "TOOLSNODE_HOME", "PYTHONPATH", "DJANGO_SETTINGS_MODULE"])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # Messages and logs could otherwise land in the middle of an answer that is being printed.
    script = re.sub(r"(?m)^(toolsnode serve .*) &$", r"\1 >> server.log 2>&1 &", script)
    script = f"exec 2>> errors.log\n{script}"
    # The trap keeps a failed script from leaving its server behind.
    command = ["bash", "-euc", f"trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{script}"]
    env = site.environ({**unset, "PATH": path, "no_proxy": "127.0.0.1"})
    shell = Process(command, site.folder / "commands.log", env=env, cwd=site.folder)
    site.processes.append(shell)
    until(lambda: not shell.alive, "the commands to end", timeout=400)
    assert shell.wait() == 0
    return shell.output

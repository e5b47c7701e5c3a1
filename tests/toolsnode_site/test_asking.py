"""docs/asking.md on a real server, and a long poll that waits through a review."""

import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.api import Api
from tests.support.waiting import until

BLOCKS = dict(
    re.findall(r"```(\w+)\n(.*?)```", (Path(__file__).parents[2] / "docs/asking.md").read_text(), re.S)
)


def test_the_how_to_asks_a_person_and_prints_the_answer(deployment, tmp_path):
    (flow := tmp_path / "ask.yaml").write_text(BLOCKS["yaml"])
    for line in BLOCKS["sh"].replace("ask.yaml", str(flow)).splitlines():
        token = deployment.cli(*shlex.split(line.partition("<")[0])[1:]).stdout.strip()
    reviewer, env = deployment.api("reviewer"), os.environ | {"SERVER": deployment.url, "TOKEN": token}
    command = [sys.executable, "-c", BLOCKS["python"]]
    with subprocess.Popen(command, env=env | {"NO_PROXY": "*"}, stdout=subprocess.PIPE, text=True) as program:
        try:
            (task,) = until(
                lambda: [each for each in reviewer.tasks(queue="default") if each["flow"] == "ask"]
            )
            with Api(deployment.url, token) as agent:
                answer = {"action": "edit", "output": {"euros": 80}}
                assert agent.post(f"/tasks/{task['id']}/decision", json=answer).status_code == 403
            reviewer.decide(task, "edit", output={"euros": 25})
            assert program.communicate(timeout=60)[0] == "{'euros': 25}\n"
        finally:
            program.kill()


def test_until_ended_waits_through_a_review_and_gives_a_revoked_token_nothing(deployment):
    admin = deployment.api("admin")
    flow = admin.publish("{name: until_ended, nodes: {question: {tool: human}}}")
    token = deployment.cli("token", "create", "viewer", "--flow", flow).stdout.strip()
    with Api(deployment.url, token) as agent, ThreadPoolExecutor() as pool:
        run = agent.wait(agent.start(flow))
        path, params = f"/runs/{run['id']}", {"wait": 50, "until": "ended"}
        revoked, kept = (pool.submit(api.get, path, params=params) for api in (agent, admin))
        assert agent.get(path, params=params | {"wait": 0.3}).json()["status"] == "waiting"
        assert agent.get(path, params={"until": "done"}).status_code == 422
        deployment.cli("token", "revoke", token)
        assert not kept.done()
        admin.decide(admin.tasks(run)[0], "edit", output={})
        assert kept.result().json()["status"] == "succeeded"
        assert revoked.result().status_code == 401

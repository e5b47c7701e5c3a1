import json
import uuid

import pytest

FLOW = "name: {name}\nnodes:\n  say: {{tool: probe, config: {config}}}\noutput: '{{{{ say }}}}'\n"


def write_flow(site, config="{}"):
    name = f"cli_{uuid.uuid4().hex}"
    (site.folder / f"{name}.yaml").write_text(FLOW.format(name=name, config=config))
    return name


def test_a_new_user_signs_in_and_gets_a_token(deployment):
    arguments = ["second", "--role", "reviewer", "--queue", "a", "--queue", "b", "--password-stdin"]
    assert deployment.cli("user", "add", *arguments, stdin=" spaces count \n").stdout == ""
    assert "sessionid" in deployment.cookies("second", " spaces count ")
    [deployment.tokens["second"]] = deployment.cli("token", "create", "second").stdout.splitlines()
    assert deployment.api("second").tasks(queue="b") == []


def test_a_flow_is_checked_imported_exported_and_run(deployment):
    name = write_flow(deployment)
    assert "is valid" in deployment.cli("flow", "check", f"{name}.yaml").stdout
    published = deployment.cli("flow", "import", f"{name}.yaml").stdout
    assert json.loads(published) == {"name": name, "version": 1}
    exported = deployment.cli("flow", "export", name).stdout
    assert deployment.cli("flow", "import", "-", stdin=exported).stdout == published
    run = json.loads(deployment.cli("run", name, "--input", '{"n": 1}', "--wait", "--as", "operator").stdout)
    assert (run["status"], run["output"]) == ("succeeded", {"n": 1})


def test_an_embedded_run_needs_no_server_and_a_failure_shows_in_the_status(deploy):
    site = deploy(start=False)
    name = write_flow(site, "{fail: true}")
    site.cli("flow", "import", f"{name}.yaml")
    result = site.cli("run", name, "--input", "{}", "--wait", check=False)
    assert (result.returncode, json.loads(result.stdout)["status"]) == (1, "failed")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sevre", "Did you mean 'serve'?"),
        ("user add admin --role viewer", "already exists"),
        ("user add new --role boss", "invalid choice"),
        ("user add new --role viewer --password-stdin", "is empty"),
        ("user add new --role reviewer --queue a/b", "cannot name a queue"),
        ("token create admni", "Did you mean 'admin'?"),
        ("flow check absent.yaml", "Cannot read absent.yaml"),
        ("flow check faulty.yaml", "faulty.yaml: line 3: nodes.say.tool: Unknown tool 'ehco'"),
        ("flow import faulty.yaml --as operator", "may not publish flows"),
        ("flow export absent", "absent"),
        ("run absent --input {", "--input: line 1: It is not valid JSON"),
        ("run absent --input {} --as viewer", "may not start"),
    ],
)
def test_a_mistake_gets_a_plain_message(shared_deployment, command, words):
    site = shared_deployment("embedded")
    (site.folder / "faulty.yaml").write_text("name: faulty\nnodes:\n  say: {tool: ehco}\n")
    result = site.cli(*command.split(), check=False)
    assert result.returncode != 0
    assert result.stdout == ""
    assert words in result.stderr
    assert "Traceback" not in result.stderr

import json

import pytest
from django.core.management import call_command

from engine.flows.folders import InvalidFiles
from engine.models import Flow

FLOW = "name: lonely\nnodes:\n  ask: {tool: human, review: {queue: nobody}}\n"


def test_flow_test_reports_each_test_and_needs_no_database(deployment, tmp_path):
    (tmp_path / "lonely.yaml").write_text(FLOW)
    (tmp_path / "a.test.yaml").write_text("expect: {status: waiting}")
    fresh = {"TOOLSNODE_HOME": tmp_path / ".home", "DATABASE_URL": None, "REDIS_URL": None}
    assert deployment.cli("flow", "test", tmp_path, env=fresh).stdout.endswith("1 passed, 0 failed.\n")
    assert not list((tmp_path / ".home").glob("*.sqlite*"))
    (tmp_path / "b.test.yaml").write_text("expect: {status: succeeded}")
    result = deployment.cli("flow", "test", tmp_path, check=False)
    assert result.returncode == 1
    assert "b.test.yaml\n     line 1: decisions: The step 'ask' waits for a person" in result.stdout


def test_checking_and_importing_print_warnings(deployment):
    warning = "-: warning: line 3: nodes.ask.review.queue: Nobody works the queue 'nobody'"
    assert warning in deployment.cli("flow", "check", "-", stdin=FLOW).stderr
    imported = deployment.cli("flow", "import", "-", stdin=FLOW)
    assert warning in imported.stderr
    assert json.loads(imported.stdout)["version"] == 1


def test_the_api_answers_with_warnings(api_as):
    nodes = {"ask": {"tool": "human", "review": {"queue": "nobody"}}}
    (warning,) = api_as("admin").put("/flows/lonely", json={"nodes": nodes}).json()["warnings"]
    assert warning["path"] == "nodes.ask.review.queue"


def test_a_folder_is_imported_whole_or_not_at_all(db, tmp_path, capsys):
    (tmp_path / "a.yaml").write_text("name: outer\nnodes: {a: {flow: lonly}}")
    (tmp_path / "b.yaml").write_text(FLOW)
    with pytest.raises(InvalidFiles, match=r"a.yaml: line 2: nodes.a.flow: .* Did you mean 'lonely'"):
        call_command("flow", "import", tmp_path)
    (tmp_path / "a.yaml").write_text("name: outer\nnodes: {a: {flow: lonely}}")
    call_command("flow", "check", tmp_path)
    assert capsys.readouterr().out == f"{tmp_path}/b.yaml is valid.\n{tmp_path}/a.yaml is valid.\n"
    assert not Flow.objects.exists()
    for _ in range(2):
        call_command("flow", "import", tmp_path)
        out, err = capsys.readouterr()
        assert list(map(json.loads, out.splitlines())) == [
            {"name": n, "version": 1} for n in ("lonely", "outer")
        ]
        assert "b.yaml: warning: line 3" in err

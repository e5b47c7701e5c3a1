import subprocess
import sys
import zipfile

import httpx

from tests.support.deployment import ROOT
from tests.support.processes import Process


def test_the_wheel_runs_the_demo_outside_the_checkout(deploy, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    installed = tmp_path / "installed"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    packages = {path.name for path in installed.iterdir() if path.suffix != ".dist-info"}
    assert packages == {"engine", "review", "toolsnode_site"}

    site = deploy(seeded=False, start=False)
    env = site.environ({"PYTHONPATH": installed, "DJANGO_SETTINGS_MODULE": None, "TOOLSNODE_TOOLS": None})
    code = "from toolsnode_site import cli; print(cli.__file__); cli.main()"
    demo = Process(
        [sys.executable, "-c", code, "demo", "--port", site.port], tmp_path / "log", env=env, cwd=tmp_path
    )
    site.processes.append(demo)
    demo.wait_until(lambda: site.url in demo.output)
    assert str(installed) in demo.output
    with httpx.Client(base_url=site.url, trust_env=False) as client:
        assert "/static/css/tokens.css" in client.get("/login/").text
        assert "登录 ToolsNode" in client.get("/login/", headers={"Accept-Language": "zh-CN"}).text
        assert client.get("/static/css/tokens.css").content == (ROOT / "static/css/tokens.css").read_bytes()

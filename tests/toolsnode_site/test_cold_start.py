"""Most tests fork their processes from one that has the libraries loaded, which could hide a bad import."""

import json


def test_new_interpreters_serve_execute_and_stop(deploy, mode):
    site = deploy(mode, cold=True)
    flow = site.api().publish("{name: hello, nodes: {say: {tool: probe}}}")
    run = json.loads(site.cli("run", flow, "--input", "{}", "--wait").stdout)
    assert (run["status"], site.probe.count("say")) == ("succeeded", 1)
    assert {process.stop() for process in site.processes} == {0}
    assert "Traceback" not in "".join(process.output for process in site.processes)

"""Awkward values, and each limit from both sides."""

import pytest

from engine import HumanInterventionRequired, tool
from engine.core.limits import LIMITS


def nested(depth):
    return {"x": nested(depth - 1)} if depth > 1 else {}


def test_nul_and_its_spelling_are_both_kept(site):
    given = {"a\0b": "c\0d", "spelled": "\\u0000", "big": 2**80}
    nodes = 'r: {tool: echo, review: {below: 1, prompt: "{{ input.values() | first }}"}}'
    run = site.run(nodes, given)
    task = site.tasks(run)["r"]
    assert (run["input"], task["input"], task["output"], task["prompt"]) == (given, given, given, "c\0d")
    edited = {"\0": "\0", **given}
    output = site.decide(run, "r", "edit", output=edited, comment="\0")["output"]["r"]
    assert list(output.items()) == list(edited.items())


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), "\ud800", {1}])
def test_an_output_that_json_cannot_hold_fails_its_own_step_by_its_path(site, install, bad):
    install(tool(name="odd", effect="none")(lambda spoil: {"scores": [1, bad if spoil else 2]}))
    site.publish("a: {tool: odd}")
    spoiled, sound = (site.api.start("flow", {"spoil": spoil}) for spoil in (True, False))
    assert "output.scores[1]" in site.settle(spoiled)["error"]["message"]
    assert site.settle(sound)["status"] == "succeeded"


def test_nan_as_confidence_is_never_accepted(site, install):
    @install
    @tool(effect="none")
    def unsure(ask: bool):
        if ask:
            raise HumanInterventionRequired("?", {}, float("nan"))
        return {"confidence": float("nan")}

    nodes = "a: {tool: unsure, review: {below: 0.5}}"
    assert "output.confidence" in site.tasks(site.run(nodes, {"ask": False}))["a"]["error"]["message"]
    assert site.tasks(site.run(nodes, {"ask": True}))["a"]["confidence"] is None


@pytest.mark.parametrize("text", ["NaN", "1e999", '"\\ud800"'])
def test_an_input_that_json_cannot_hold_is_refused(site, text):
    response = site.api.post(
        f"/flows/{site.publish('a: {tool: echo}')}/runs", content=f'{{"input":{{"x":{text}}}}}'
    )
    assert response.status_code == 422


def test_any_error_can_be_stored(site, install):
    @install
    @tool(effect="none")
    def rude():
        raise ValueError("\0\ud800" * 10**6)

    assert site.run("a: {tool: rude}")["error"]["message"].startswith("ValueError: \0\\ud800")


def test_the_size_of_a_value(site):
    fits = {"x": "x" * (LIMITS.max_value_bytes - len('{"x":""}'))}
    run = site.run("a: {tool: echo}", fits)
    assert (run["status"], run["steps"]["a"]["output"] == fits) == ("succeeded", True)
    response = site.api.post("/flows/flow/runs", json={"input": {"xx": fits["x"]}})
    assert (response.status_code, "TOOLSNODE_MAX_VALUE_BYTES" in response.text) == (413, True)
    grown = site.run("a: {tool: probe, config: {output: {y: 1}}}", fits)
    assert "TOOLSNODE_MAX_VALUE_BYTES" in grown["error"]["message"]


def test_the_nesting_of_a_value(site):
    assert site.run("a: {tool: echo}", nested(64))["output"] == {"a": nested(64)}
    response = site.api.post("/flows/flow/runs", json={"input": nested(65)})
    assert (response.status_code, "TOOLSNODE_MAX_NESTING" in response.text) == (422, True)


def test_the_number_of_nodes(site):
    chain = {f"n{i}": {"tool": "echo", "needs": [f"n{i - 1}"] if i else []} for i in range(1001)}
    response = site.api.put("/flows/flow", json={"nodes": chain})
    assert (response.status_code, "TOOLSNODE_MAX_NODES" in response.text) == (422, True)
    del chain["n1000"]
    assert site.rerun(site.run(chain), "n0", output={"x": 1})["output"] == {"n999": {"x": 1}}


def test_the_number_of_items(site):
    nodes = 'm: {tool: echo, map: "{{ range(input.n) }}", when: "{{ item == 9999 }}"}'
    assert site.run(nodes, {"n": 10_000})["output"]["m"]["items"][-2:] == [None, {"item": 9999}]
    assert "TOOLSNODE_MAX_ITEMS" in site.run(nodes, {"n": 10_001})["error"]["message"]
    over, under = (
        site.api.post("/flows/flow/runs/bulk", json={"inputs": [{}] * n}) for n in (10_001, 10_000)
    )
    assert (over.status_code, "TOOLSNODE_MAX_ITEMS" in over.text) == (413, True)
    assert len(set(under.json()["ids"])) == 10_000


def test_the_depth_of_sub_flows(site):
    site.publish("x: {tool: echo}", name="f0")
    for depth in range(1, 9):
        site.publish({"x": {"flow": f"f{depth - 1}"}}, name=f"f{depth}")
    assert site.settle(site.api.start("f8"))["steps"][".".join("x" * 9)]["status"] == "succeeded"
    response = site.api.put("/flows/f9", json={"nodes": {"x": {"flow": "f8"}}})
    assert (response.status_code, "TOOLSNODE_MAX_FLOW_DEPTH" in response.text) == (422, True)
    site.publish("x: {tool: echo}", name="below")
    site.publish("x: {flow: below}", name="f0")
    assert "TOOLSNODE_MAX_FLOW_DEPTH" in site.api.post("/flows/f8/runs", json={}).text

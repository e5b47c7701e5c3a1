"""API clients. Paths are relative to /api/v1; `get`, `post` and `put` return the raw response."""

import json as jsonlib

import httpx
from django.test import Client
from ruamel.yaml import YAML

from tests.support.waiting import until


class Shortcuts:
    """Each asserts success and returns the answer. A run or a task may be given as itself or its id."""

    def publish(self, definition):
        """Takes a dict or YAML, and returns the flow's name."""
        if isinstance(definition, str):
            definition = YAML(typ="safe", pure=True).load(definition)
        return _answer(self.put(f"/flows/{definition['name']}", json=definition))["name"]

    def start(self, flow, input=None, **body):
        return _answer(self.post(f"/flows/{flow}/runs", json={"input": input or {}, **body}))

    def run(self, run, wait=0):
        return _answer(self.get(f"/runs/{_id(run)}", params={"wait": wait}))

    def wait(self, run, *statuses, timeout=30):
        """The run, once it has one of these statuses: by default, once it has ended or needs a person."""
        seen = {}

        def arrived():
            seen.update(self.run(run, wait=1))
            return seen["status"] in (statuses or ("waiting", "succeeded", "failed", "cancelled"))

        until(arrived, seen, timeout)
        return seen

    def tasks(self, run=None, **filters):
        params = {"status": "open", **({"run": _id(run)} if run else {}), **filters}
        return _answer(self.get("/tasks", params=params))["items"]

    def decide(self, task, action="accept", **body):
        return _answer(self.post(f"/tasks/{_id(task)}/decision", json={"action": action, **body}))

    def ask_rerun(self, run, node, **body):
        """Returns the raw response. With `confirm_effects`, it also sends the preview of a dry run."""
        path, body = f"/runs/{_id(run)}/rerun", {"node": node, **body}
        if body.get("confirm_effects") and "preview" not in body:
            body["preview"] = self.post(path, json=body | {"dry_run": True}).json().get("preview")
        return self.post(path, json=body)


class Api(Shortcuts, httpx.Client):
    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=f"{url}/api/v1", headers=headers, timeout=60, trust_env=False, verify=False)


class InProcessApi(Shortcuts):
    def __init__(self, token):
        self._client = Client(headers={"Authorization": f"Bearer {token}"} if token else {})

    def get(self, path, params=None):
        return self._client.get(f"/api/v1{path}", params)

    def post(self, path, json=None, content=b""):
        return self._send("POST", path, json, content)

    def put(self, path, json=None, content=b""):
        return self._send("PUT", path, json, content)

    def _send(self, method, path, json, content):
        body = content if json is None else jsonlib.dumps(json)
        return self._client.generic(method, f"/api/v1{path}", body, "application/json")


def _id(thing):
    return thing["id"] if isinstance(thing, dict) else thing


def _answer(response):
    assert response.status_code < 300, f"{response.status_code}: {response.text}"
    return response.json()

"""The built-in tools under the durable runner."""

import base64
import json
from urllib.parse import quote

import httpx
import psycopg

SECRET = "zq81-private/token+77"
FORMS = [SECRET, quote(SECRET, safe=""), base64.b64encode(SECRET.encode()).decode()]


def stored(site):
    """Everything in the database."""
    if site.mode == "embedded":
        return "".join(each.read_text("latin-1") for each in site.home.rglob("*") if each.is_file())
    with psycopg.connect(site.env["DATABASE_URL"]) as database:
        return database.execute("SELECT schema_to_xml('public', true, false, '')::text").fetchone()[0]


def test_a_credential_that_a_server_echoes_appears_nowhere(deploy, mode, serve):
    server = serve(
        lambda seen: (
            401 if "deny" in seen.path else 200,
            {"X-Echo": seen.path},
            {"you sent": f"{seen.path} {seen.headers['Authorization']}"},
        )
    )
    site = deploy(
        mode,
        env={
            "TOOLSNODE_CREDENTIAL_API": SECRET,
            "TOOLSNODE_HTTP_ALLOW": "127.0.0.1",
            "TOOLSNODE_LOG_LEVEL": "debug",
        },
    )
    config = {"url": server.url, "credential": "api"}
    nodes = {
        "bearer": {"tool": "http", "config": config},
        "basic": {"tool": "http", "config": config | {"auth": "basic"}},
        "query": {"tool": "http", "config": config | {"auth": "query", "auth_name": "key"}},
        "denied": {
            "tool": "http",
            "config": config | {"url": f"{server.url}/deny"},
            "needs": ["bearer", "basic", "query"],
            "input": {},
            "review": {"on_error": True},
        },
    }
    api = site.api("admin")
    run = api.wait(api.start(api.publish({"name": "leaky", "nodes": nodes})), "waiting")
    (task,) = api.tasks(run=run)
    with httpx.Client(base_url=site.url, cookies=site.cookies("admin"), trust_env=False) as browser:
        pages = [
            browser.get(path).raise_for_status().text
            for path in (f"/runs/{run['id']}/", f"/inbox/{task['id']}/")
        ]

    sent = "".join(f"{each.path}{each.headers}" for each in server.seen)
    assert all(form in sent for form in FORMS)
    assert run["steps"]["bearer"]["output"]["body"] == {"you sent": "/ Bearer [redacted]"}
    places = {
        "run": json.dumps(run),
        "task": json.dumps(task),
        "pages": "".join(pages),
        "database": stored(site),
        "logs": "".join(each.output for each in site.processes),
    }
    for place, text in places.items():
        assert "[redacted]" in text, place
        assert [form for form in FORMS if form in text] == [], place


def test_a_form_follows_a_wait_that_outlasts_its_timeout(deployment):
    nodes = {
        "pause": {"tool": "wait", "config": {"seconds": 1.2}, "timeout": 1},
        "ask": {
            "tool": "human",
            "needs": ["pause"],
            "input": {"prompt": "How much for {{ input.item }}?"},
            "output_schema": {
                "type": "object",
                "properties": {"euros": {"type": "number"}},
                "required": ["euros"],
            },
        },
    }
    api = deployment.api("admin")
    run = api.wait(
        api.start(api.publish({"name": "wait_then_ask", "nodes": nodes}), {"item": "tea"}), "waiting"
    )
    (task,) = api.tasks(run=run)
    assert (task["prompt"], run["steps"]["pause"]["attempts"]) == ("How much for tea?", 1)
    api.decide(task, "edit", output={"euros": 3})
    assert api.wait(run, "succeeded")["output"] == {"ask": {"euros": 3}}


def test_a_models_post_that_may_have_arrived_goes_to_a_person(deploy, serve):
    call = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": '{"json": 3}'}}
    model, shop = serve((200, {}, {"choices": [{"message": {"tool_calls": [call]}}]})), serve(None)
    pay = {"tool": "http", "config": {"url": shop.url, "method": "POST"}, "retry": {"attempts": 3}}
    nodes = {
        "plan": {"tool": "llm", "input": {"prompt": "Pay."}},
        "act": {
            "tool": "tool_calls",
            "config": {"tools": {"pay": pay}},
            "input": {"message": "{{ plan.message }}"},
        },
    }
    api = deploy(env={"TOOLSNODE_LLM_URL": model.url, "TOOLSNODE_HTTP_ALLOW": "127.0.0.1"}).api("admin")
    run = api.wait(api.start(api.publish({"name": "pay", "nodes": nodes})), "waiting")
    (task,) = api.tasks(run=run)
    assert task["reason"] == "unknown_outcome"
    api.decide(task, "edit", output={"status": 200})
    (message,) = api.wait(run, "succeeded")["output"]["act"]["messages"]
    assert message == {"role": "tool", "tool_call_id": "c1", "content": '{"status":200}'}
    assert [each.body for each in shop.seen] == [b"3"]

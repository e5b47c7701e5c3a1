"""A chat endpoint on loopback that follows a script, and keeps every request."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def calls(*made, say=None):
    """A reply that calls tools. Each call is `(name, arguments)`, and text for arguments is sent as it is."""
    return {"content": say, "tool_calls": made}


class ScriptedModel(ThreadingHTTPServer):
    """A conversation's turn n gets the reply `script[n]`, and the last reply repeats.

    A reply is text, the value of `calls`, or an HTTP status with which to fail.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.script, self.requests = f"http://127.0.0.1:{self.server_port}/v1", [], []

    def told(self, turn=-1):
        """The parsed tool replies that end a request."""
        replies = []
        for message in reversed(self.requests[turn]["messages"]):
            if message["role"] != "tool":
                break
            replies.insert(0, json.loads(message["content"]))
        return replies

    def answer(self, request):
        self.requests.append(request)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        reply = self.script[min(turn, len(self.script) - 1)]
        if isinstance(reply, int):
            return reply, {"error": "The script says so."}
        message = {"role": "assistant", **(reply if isinstance(reply, dict) else {"content": reply})}
        if "tool_calls" in message:
            message["tool_calls"] = [
                {
                    "id": f"call-{turn}-{index}",
                    "type": "function",
                    "function": {
                        "name": name,
                        "arguments": given if isinstance(given, str) else json.dumps(given),
                    },
                }
                for index, (name, given) in enumerate(message["tool_calls"])
            ]
        choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 90, "completion_tokens": 10}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, answer = self.server.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model(settings):
    """It is the default endpoint in this process. Give a deployment its `url` as TOOLSNODE_LLM_URL."""
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.TOOLSNODE_LLM_URL = server.url
        yield server
        server.shutdown()

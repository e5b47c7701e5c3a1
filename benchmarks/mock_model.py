"""A chat endpoint on loopback that answers at once. It has `hop` called until the last turn, then answers."""

import asyncio
import json
import threading
from contextlib import contextmanager

import uvloop

from benchmarks.workloads import TURNS


def reply_to(messages):
    """Each reply rests on the one before, so a right answer shows that the whole conversation took place."""
    depth = json.loads(messages[-1]["content"])["depth"]
    turn = 1 + sum(each["role"] == "assistant" for each in messages)
    if turn == TURNS:
        return {"message": {"role": "assistant", "content": str(depth)}, "finish_reason": "stop"}
    function = {"name": "hop", "arguments": json.dumps({"depth": depth})}
    call = {"id": f"call-{turn}", "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return {"message": message, "finish_reason": "tool_calls"}


class _Connection(asyncio.Protocol):
    """It shares the machine with the engine that is measured, so it reads no more of HTTP than it must."""

    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, ended, body = self.received.partition(b"\r\n\r\n")
        if not ended or len(body) < int(head.lower().partition(b"content-length:")[2].split()[0]):
            return
        self.received = b""
        usage = {"prompt_tokens": 90, "completion_tokens": 10}
        answer = json.dumps({"choices": [reply_to(json.loads(body)["messages"])], "usage": usage})
        head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(answer)}"
        self.transport.write(f"{head}\r\n\r\n{answer}".encode())


@contextmanager
def mock_model():
    """Gives its base address."""
    loop = uvloop.new_event_loop()
    server = loop.run_until_complete(loop.create_server(_Connection, "127.0.0.1", 0, backlog=1024))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()

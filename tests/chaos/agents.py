"""An agent, its model, and the checks on what that model was asked."""

import json
import random
import secrets
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.model import ScriptedModel

AGENT = """
name: agent
nodes:
  support:
    tool: agent
    config:
      base_url: MODEL_URL
      model: chaos
      tools:
        look_up: {tool: chaos_stamp}
        refund: {tool: chaos_charge, review: {before: true, editable: [amount], on_error: false}}
        voucher: {tool: chaos_charge}
    input: {prompt: "{{ input.n }}"}
    retry: {attempts: 3, backoff: 0.2}
    review: {when: true, on_error: false}
output: {text: "{{ support.text }}", messages: "{{ support.messages }}"}
"""
_REFUND, _VOUCHER = ("refund", {"amount": 90}), ("voucher", {"voucher": 5})
_CALLS = [[("look_up", {"seconds": 0.1}), _REFUND, _VOUCHER], [_REFUND, _VOUCHER]]
"""By turn. The same refund again needs an approval of its own, and the same voucher again must be refused."""


@dataclass(frozen=True, kw_only=True)
class Request:
    messages: list
    stamp: str
    """The text of its reply, which no other reply has."""
    after_freeze: bool
    """A worker that was frozen past its lease can still send the request that it was about to send."""

    @property
    def turn(self):
        return len(_stamps(self.messages))


class Model(ScriptedModel):
    """Makes the calls of `_CALLS`, and answers. Whenever it is sent back, it asks for the voucher again."""

    request_queue_size = 256

    def __init__(self, mayhem):
        super().__init__()
        self._mayhem = mayhem
        self.asked = defaultdict(list)
        """The requests in order of arrival, by their prompt."""

    @contextmanager
    def serving(self):
        with self:
            threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield
            finally:
                self.shutdown()

    def handle_error(self, request, client_address):
        """A killed worker leaves a broken connection."""

    def answer(self, request):
        messages, stamp = request["messages"], secrets.token_hex(6)
        asked = Request(messages=messages, stamp=stamp, after_freeze=self._mayhem.thawed_lately)
        self.asked[messages[0]["content"]].append(asked)
        time.sleep(0.1)
        is_sent_back = messages[-1]["role"] == "user"
        calls = _CALLS[asked.turn] if asked.turn < len(_CALLS) else [_VOUCHER] * is_sent_back
        made = [
            {
                "id": f"{stamp}-{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(calls)
        ]
        message = {"role": "assistant", "content": stamp} | ({"tool_calls": made} if made else {})
        return 200, {"choices": [{"message": message, "finish_reason": "tool_calls" if made else "stop"}]}


def start_agents(people, total, seconds, seed):
    rng, began = random.Random(f"{seed} agents"), time.monotonic()
    with people.client("operator") as api:
        for number in range(total):
            if people.done.wait(began + seconds * (number + rng.random()) / total - time.monotonic()):
                return
            people.start_run(api, "agent", {"n": f"agent {number}"})


def agent_faults(run, tasks, requests, ledger):
    yield from _request_faults(requests)
    begun = ledger.of(run["id"], "charge begun")
    approved = {task["node"] for task in tasks if task["reason"] == "approval"}
    if any(call["step"] not in approved for call in begun if "amount" in call["input"]):
        yield "a call was made without its approval"
    if len({call["step"] for call in begun if "voucher" in call["input"]}) > 1:
        yield "a later turn, or sending back, repeated a `once` call"
    if run["status"] == "failed":
        yield "a run failed"
    elif run["status"] == "succeeded":
        yield from _conversation_faults(run, tasks, requests, ledger)


def _request_faults(requests):
    """A request has finished once its reply has been used. Until then, a fault may have it sent again."""
    longest = max((request.messages for request in requests), key=len, default=[])
    if any(request.messages != longest[: len(request.messages)] for request in requests):
        yield "an agent's conversation changed after the model had read it"
    reached = 0
    for request in requests:
        if request.turn < reached and not request.after_freeze:
            yield "a finished model request was made again"
        reached = max(reached, request.turn)


def _conversation_faults(run, tasks, requests, ledger):
    *messages, answer = run["output"]["messages"]
    if not any((each.messages, each.stamp) == (messages, answer["content"]) for each in requests):
        yield "a run has the wrong output"
    drafts = sorted((task for task in tasks if task["node"] == "support"), key=lambda task: task["id"])
    answers = _stamps(each for each in [*messages, answer] if not each.get("tool_calls"))
    if [task["output"]["text"] for task in drafts] != answers:
        yield "a finished model request was made again"
    told = json.dumps(messages)
    decisions = [(task["reason"], task["decision"]) for task in tasks if task["decision"]]
    comments = [
        each["comment"]
        for reason, each in decisions
        if reason != "unknown_outcome" and each["action"] != "accept"
    ]
    receipts = [charge["receipt"] for charge in ledger.of(run["id"], "charged")]
    if any(told.count(text) != 1 for text in comments) or not all(text in told for text in receipts):
        yield "the model was not told what a reviewer or a tool did"
    if sum(task["reason"] == "approval" for task in tasks) != sum(calls.count(_REFUND) for calls in _CALLS):
        yield "a review was skipped, or asked for twice"


def _stamps(messages):
    return [message["content"] for message in messages if message["role"] == "assistant"]

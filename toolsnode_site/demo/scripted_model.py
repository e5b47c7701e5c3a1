"""Stands in for the refund assistant's language model. It is a script, and says so."""

import asyncio
import json
import re

from engine import ExecutionContext, Middleware, ToolsNode
from engine.core.definition.onion import Handler
from engine.core.values import JsonObject

REFUND_DAYS = 30
_INTRODUCTION = "(I am a scripted stand-in, not a language model.)"
_SENT_BACK = "(A language model would follow your comment. This script can only add an apology.)"
_NO_CONFIDENCE: JsonObject = {"confidence": None, "confidence_method": "none", "confidence_by_field": {}}


class ScriptedModel(Middleware):
    """Answers an agent's requests itself, so that none is sent."""

    name = "demo_scripted_model"

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        if node.name != "agent":
            return await next_fn(node, input_data, context)
        await asyncio.sleep(0.5)
        message = {"role": "assistant"} | _next_message(input_data["messages"])
        return {"text": message["content"], "message": message, **_NO_CONFIDENCE}


def _next_message(messages: list[JsonObject]) -> JsonObject:
    replies = {
        each["tool_call_id"]: json.loads(each["content"]) for each in messages if each["role"] == "tool"
    }
    found = re.search(r"\bA-\d+", str(messages[0].get("content")))
    if found and not replies:
        order = {"order": found[0]}
        return _calling(
            f"{_INTRODUCTION} I will look up order {found[0]}.", get_order=order, track_parcel=order
        )
    facts = replies.get("get_order", {}) | replies.get("track_parcel", {})
    if not found or "paid" not in facts:
        text = f"{_INTRODUCTION} Which order is this about? Its number is one from A-1001 to A-1006."
    elif "refund" in replies:
        text = _about_refund(facts["item"], replies["refund"])
    elif (is_lost := facts.get("parcel") == "lost") or facts["days_ago"] <= REFUND_DAYS:
        why = "The parcel is lost" if is_lost else f"The order is {facts['days_ago']} days old"
        return _calling(f"{why}, so a refund is due.", refund={"order": found[0], "amount": facts["paid"]})
    else:
        text = f"We cannot refund the {facts['item']}, as it was bought over {REFUND_DAYS} days ago."
    if any(each["role"] == "assistant" and not each.get("tool_calls") for each in messages):
        text = f"We are very sorry for the trouble. {text}\n\n{_SENT_BACK}"
    return {"content": text}


def _about_refund(item: str, reply: JsonObject) -> str:
    refund = reply.get("result", reply)  # The reply to a call that a reviewer changed has a note around it.
    if "receipt" not in refund:
        return f"We have not been able to refund the {item}. A colleague will be in touch."
    bank = "has confirmed it" if refund["bank"] == "confirmed" else "has yet to confirm it"
    return (
        f"We have refunded {refund['amount']:.2f} for the {item}, and the bank {bank} ({refund['receipt']})."
    )


def _calling(text: str, **calls: JsonObject) -> JsonObject:
    made = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in calls.items()
    ]
    return {"content": text, "tool_calls": made}

"""The agent as a LangGraph graph, with less overhead than LangChain's own agent and model classes have.

Its messages are plain dicts, and it asks the model with the benchmarks' own light client.
"""

import json
import operator
from contextlib import asynccontextmanager
from typing import Annotated, TypedDict
from urllib.parse import urlsplit

from langgraph.graph import END, START, StateGraph

from benchmarks.client import connect
from benchmarks.peers import work
from benchmarks.workloads import CONNECTIONS

_DEPTH = {"type": "object", "properties": {"depth": {"type": "integer"}}, "required": ["depth"]}
_TOOLS = [{"type": "function", "function": {"name": "hop", "parameters": _DEPTH}}]


class State(TypedDict):
    depth: int
    messages: Annotated[list[dict], operator.add]


async def call_tools(state):
    replies = []
    for call in state["messages"][-1]["tool_calls"]:
        result = {"depth": await work.hop(**json.loads(call["function"]["arguments"]))}
        replies.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return {"messages": replies}


async def after_model(state):  # LangGraph would call a plain function in a thread.
    return "tools" if state["messages"][-1].get("tool_calls") else END


@asynccontextmanager
async def agent_graph():
    url = urlsplit(work.model_url)

    async def ask_model(state):
        prompt = {"role": "user", "content": json.dumps({"depth": state["depth"]})}
        body = {"messages": [prompt, *state["messages"]], "tools": _TOOLS, "temperature": 0}
        message = (await client.post(f"{url.path}/chat/completions", body))["choices"][0]["message"]
        answer = {} if message.get("tool_calls") else {"depth": int(message["content"])}
        return {"messages": [message], **answer}

    async with connect(url.port, connections=CONNECTIONS) as client:
        graph = StateGraph(State).add_node("model", ask_model).add_node("tools", call_tools)
        graph.add_edge(START, "model").add_edge("tools", "model")
        yield graph.add_conditional_edges("model", after_model, ["tools", END])

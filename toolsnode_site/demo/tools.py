"""The demo's tools. Those that stand in for a service take a moment, so that a graph can be seen to move."""

import asyncio
import html
from typing import Annotated, Any

from django.utils.html import strip_tags
from pydantic import Field

from engine import ExecutionContext, ToolError, tool
from toolsnode_site.demo.samples import table
from toolsnode_site.demo.scripted_model import ScriptedModel  # noqa: F401  (The registry finds it here.)

SOURCE = "sample data"


@tool(effect="none")
def demo_extract_text(comment: Annotated[str, Field(max_length=10_000)]) -> dict[str, Any]:
    """Takes the markup out of a comment."""
    return {"text": " ".join(html.unescape(strip_tags(comment)).split())}


@tool(effect="none")
def demo_parse_question(question: str) -> dict[str, Any]:
    """Finds which of the sample table's cities a question is about."""
    cities = [row["city"] for row in table("cities")]
    for city in cities:
        if city.casefold() in question.casefold():
            return {"city": city}
    raise ToolError(f"The question names none of these cities: {', '.join(cities)}.", retryable=False)


@tool(effect="none")
async def demo_weather(city: str) -> dict[str, Any]:
    """Reads a city's weather from the sample table."""
    await asyncio.sleep(1)
    row = _row("cities", "city", city)
    return {"sky": row["sky"], "celsius": int(row["celsius"]), "source": SOURCE}


@tool(effect="none")
async def demo_news(city: str) -> dict[str, Any]:
    """Reads a city's headline from the sample table."""
    await asyncio.sleep(2.5)
    return {"headline": _row("cities", "city", city)["headline"], "source": SOURCE}


@tool(effect="none")
async def demo_get_order(order: str) -> dict[str, Any]:
    """Reads an order from the sample table."""
    await asyncio.sleep(0.5)
    row = _row("orders", "order", order)
    return {"order": order, "item": row["item"], "paid": float(row["paid"]), "days_ago": int(row["days_ago"])}


@tool(effect="none")
async def demo_track_parcel(order: str) -> dict[str, Any]:
    """Reads a parcel's state from the sample table, and fails like a carrier's service where it has none."""
    await asyncio.sleep(1)
    if not (parcel := _row("orders", "order", order)["parcel"]):
        raise ToolError("The carrier's tracking service does not answer.", retryable=True)
    return {"parcel": parcel}


@tool(effect="once")
async def demo_refund(
    order: str, amount: Annotated[float, Field(gt=0)], context: ExecutionContext
) -> dict[str, Any]:
    """Stands in for a payment service. No money moves."""
    if amount > (paid := float(_row("orders", "order", order)["paid"])):
        raise ToolError(f"Only {paid:.2f} was paid for {order}.", retryable=False)
    await asyncio.sleep(1)
    return {"receipt": f"sample-{context.idempotency_key[:8]}", "amount": amount}


def _row(name: str, column: str, value: str) -> dict[str, str]:
    for row in table(name):
        if row[column] == value:
            return row
    raise ToolError(f"The sample data has no {column} '{value}'.", retryable=False)

"""Builds the API's JSON responses."""

from django.http import HttpResponse

from engine.core.values import dump


def answer(value: object, status: int = 200) -> HttpResponse:
    """A JSON answer with stored values exactly as they are: no model copies or coerces them on the way."""
    return text_answer(dump(value), status)


def text_answer(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="application/json")

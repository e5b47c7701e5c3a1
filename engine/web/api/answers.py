"""Builds the API's JSON responses."""

from django.http import HttpResponse

from engine.actors import Actor
from engine.core.values import dump
from engine.models import Run
from engine.runs import serializing


def answer(value: object, status: int = 200) -> HttpResponse:
    """A JSON answer with stored values exactly as they are: no model copies or coerces them on the way."""
    return text_answer(dump(value), status)


def text_answer(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="application/json")


def run_answer(user: Actor, run: Run, status: int = 200) -> HttpResponse:
    return text_answer(serializing.run_text(run, user), status)

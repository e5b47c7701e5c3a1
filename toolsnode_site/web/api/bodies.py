"""Request and response bodies. Integers keep every digit, and objects the order of their keys."""

import json
import sys
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from ninja.responses import NinjaJSONEncoder
from pydantic_core import from_json

from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.core.parsing import check_length_of_texts, check_parsed_size
from engine.core.values import type_name
from engine.models import InboundWebhook

UPLOAD_PATH = "/api/v1/attachments"
"""The one route whose body is a file, and is not read into memory."""

_MOST_KEYS = 100
_LARGE_BYTES = 8 * 1024 * 1024
_encode = NinjaJSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def parse_object(text: str | bytes, *, or_list: bool = False) -> Any:
    """The JSON object that a user wrote, or `InvalidInput` saying why it is not one."""
    check_parsed_size(text)
    try:
        value = _parsed(text)
    except json.JSONDecodeError as error:
        fault = Fault((), f"It is not valid JSON: {error.msg} (column {error.colno}).", error.lineno)
    except UnicodeDecodeError as error:
        fault = Fault((), f"It is not UTF-8 text (byte {error.start}).")
    except RecursionError:
        fault = Fault((), f"It is nested deeper than {LIMITS.describe('max_nesting')}.")
    except ValueError:
        fault = Fault((), f"An integer has more than {sys.get_int_max_str_digits():,} digits.")
    else:
        if isinstance(value, dict) or (or_list and isinstance(value, list)):
            return value
        fault = Fault((), f"It must be a JSON object{' or list' if or_list else ''}, not {type_name(value)}.")
    raise InvalidInput(fault)


def parse_body(text: bytes) -> Any:
    """The object that a route takes. Its model would make an error for each key that it does not know."""
    value = parse_object(text)
    if len(value) > _MOST_KEYS:
        raise InvalidInput(Fault((), f"It has {len(value):,} keys, of which a route takes only a few."))
    if len(text) > _LARGE_BYTES:
        _check_values(value)
    return value


def _check_values(body: dict[str, Any]) -> None:
    """Of the keys that a route takes, only a bulk start's `inputs` may be larger than one value."""
    for key, value in body.items():
        if key == "inputs" and isinstance(value, list):
            for index, each in enumerate(value):
                check_length_of_texts(each, key, index)
        else:
            check_length_of_texts(value, key)


def _parsed(text: str | bytes) -> Any:
    if isinstance(text, str):
        return json.loads(text)
    if len(text) > _LARGE_BYTES:
        # This parser needs no decoded copy, which takes four bytes a character if there is one emoji.
        with suppress(ValueError):
            return from_json(text)
    return json.loads(text.decode("utf-8-sig"))


def body_too_large() -> TooLarge:
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    return TooLarge(Fault((), f"The body is over the limit of {limit:,} bytes (TOOLSNODE_MAX_BODY_BYTES)."))


class BodyParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        # A webhook's body is shaped by its sender, and some send their events as a list.
        if isinstance(getattr(request, "auth", None), InboundWebhook):
            return parse_object(request.body, or_list=True)
        return parse_body(request.body)

    def parse_querydict(self, data: Any, list_fields: list[str], request: HttpRequest) -> dict[str, Any]:
        """An empty parameter is an absent one."""
        given = super().parse_querydict(data, list_fields, request)
        return {name: value for name, value in given.items() if value != ""}


class BodyRenderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        # A lone surrogate, echoed in a refusal, comes out as its JSON escape.
        return _encode(data).encode(errors="backslashreplace")

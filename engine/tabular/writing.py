"""The one writer of tables for users: CSV and JSON Lines, a piece at a time."""

import csv
import io
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, Literal

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from engine.core.values import JsonObject, dump
from engine.runtime.sign_ins import require_unchanged
from engine.runtime.threads import in_uncounted_thread

Format = Literal["csv", "jsonl"]

_CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}
_PIECE = 512 * 1024
"""Each piece costs a check of the reader's access, with a connection to the database."""
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def write_rows(
    rows: Iterable[JsonObject], format: Format, columns: Sequence[str], *, bom: bool = False
) -> Iterator[bytes]:
    """The rows as UTF-8, in pieces of about 512 KB that end at the end of a row.

    JSON Lines has each row exactly as it is. CSV has a header and the given `columns`: null or a missing
    key is an empty cell, text that a spreadsheet would take for a formula gets a leading apostrophe, and any
    other value is its JSON. `bom` starts a CSV file with the mark by which Excel knows UTF-8.
    """
    text = io.StringIO()
    table = csv.writer(text)
    if format == "csv":
        text.write("\ufeff" if bom else "")
        table.writerow(map(_cell, columns))
    for row in rows:
        if format == "csv":
            table.writerow(_cell(row.get(column)) for column in columns)
        else:
            text.write(f"{dump(row)}\n")
        if text.tell() >= _PIECE:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    if text.tell():
        yield text.getvalue().encode()


def download(
    request: HttpRequest,
    rows: Iterable[JsonObject],
    format: Format,
    columns: Sequence[str],
    *,
    name: str,
    bom: bool = False,
) -> StreamingHttpResponse:
    """The attachment `name.format`, sent as it is written. Check permissions before calling.

    `rows` is advanced on changing threads, and holds no database connection between pieces. So read it by
    keyset, one query a batch, and not with `QuerySet.iterator`.
    """
    pieces = write_rows(rows, format, columns, bom=bom)
    return attachment(request, pieces, _CONTENT_TYPES[format], f"{name}.{format}")


def attachment(
    request: HttpRequest, pieces: Iterator[bytes], content_type: str, name: str
) -> StreamingHttpResponse:
    """Any file, sent as `download` sends a table, and with the same rules for how `pieces` reads."""
    pieces = _while_allowed(request, pieces)
    # Given the other kind of iterator, Django would gather the whole file before sending any of it.
    response = StreamingHttpResponse(
        _off_the_loop(pieces) if isinstance(request, ASGIRequest) else pieces, content_type=content_type
    )
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def in_pieces(texts: Iterable[str]) -> Iterator[bytes]:
    """The texts as UTF-8, joined into pieces of about 512 KB."""
    piece = bytearray()
    for text in texts:
        piece += text.encode()
        if len(piece) >= _PIECE:
            yield bytes(piece)
            piece.clear()
    if piece:
        yield bytes(piece)


def _while_allowed(request: HttpRequest, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Raising breaks the connection, so that the part which was sent cannot pass for the whole file."""
    for piece in pieces:
        require_unchanged(request)
        yield piece


async def _off_the_loop(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    while piece := await in_uncounted_thread(lambda: next(pieces, b"")):
        yield piece


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if value is None else dump(value)

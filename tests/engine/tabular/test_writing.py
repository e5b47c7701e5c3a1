import csv
import io
import itertools

import pytest
from django.test import AsyncRequestFactory

from engine.tabular.writing import download, write_rows


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\tx", "\rx")),
        *((text, text) for text in ('a,"b"\r\nc', "1-2", "\u00e9\0", "")),
        (-5, "-5"),
        (3544790567247868102, "3544790567247868102"),
        (False, "false"),
        (0, "0"),
        (None, ""),
        ({"a": []}, '{"a":[]}'),
    ],
)
def test_a_cell_parses_back_and_is_never_a_formula(value, cell):
    text = b"".join(write_rows([{"=name": value}], "csv", ["=name"])).decode()
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["'=name"], [cell]]


@pytest.mark.asyncio
async def test_a_download_reads_only_as_far_as_it_has_sent(monkeypatch):
    monkeypatch.setattr("engine.tabular.writing.require_unchanged", lambda request: None)
    numbers = itertools.count()
    rows = ({"n": n} for n in numbers)
    response = download(AsyncRequestFactory().get("/"), rows, "jsonl", ["n"], name="endless")

    piece = await anext(aiter(response))
    assert piece.startswith(b'{"n":0}\n')
    assert next(numbers) == piece.count(b"\n")

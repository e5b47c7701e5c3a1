import csv
import io
import json
import random
from datetime import datetime

import pytest
from openpyxl import Workbook

from engine.core.errors import InvalidInput, TooLarge
from engine.tabular import Options, documents, read_rows

FIELDS = {
    "order_id": {"type": "string"},
    "amount": {"type": "number"},
    "count": {"type": "integer"},
    "due": {"type": "string", "format": "date"},
    "at": {"type": "string", "format": "date-time"},
    "paid": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
    "tags": {"type": "array"},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["order_id"]}
ROW = {"order_id": "00123", "amount": 1234.5}


def read(content, name="rows.csv", schema=SCHEMA, **options):
    """Each row's values, or the text of its first fault."""
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return [
        str(r.faults[0]) if r.faults else r.values for r in read_rows(file, name, schema, Options(**options))
    ]


def column(field, *cells, **options):
    rows = read(f"order_id\t{field}\n" + "".join(f"x\t{cell}\n" for cell in cells), **options)
    return [row if isinstance(row, str) else row.get(field) for row in rows]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "order_id,amount\n00123,1234.5"),
        ("a.csv", "\ufeff Order ID ;AMOUNT\r\n\r\n00123;1.234,50\r\n;\r\n"),
        ("a.csv", 'Orders, March\n"Draft" copy\n\norder-id,amount,\n00123,"1,234.5",\n'),
        ("a.csv", "sep=|\rOrderId|amount\r00123|1 234,5\r"),
        ("a.csv", 'order_id, amount\n00123, "1234.5"\n'),
        ("a.tsv", "amount\torder_id\tcount\n1234.5\t00123\t\n"),
        ("a.json", '[\n{"Order ID": "00123", "amount": "1234.5"}\n]'),
        ("a.jsonl", '\n{"order_id": "00123", "amount": 1234.5, "count": null}\n'),
    ],
)
def test_untidy_files_read_like_a_clean_one(name, content):
    assert read(content, name) == [ROW]


def test_text_stays_text_and_every_row_is_accounted_for():
    assert read('\ufefforder_id,count\nNA,1\n"two\nlines",2\nnull,3,4\nshort\n00123,x\n"open,5\n') == [
        {"order_id": "NA", "count": 1},
        {"order_id": "two\nlines", "count": 2},
        "line 5: The header has 2 columns, and this row 3. Quote any text that holds ','.",
        "line 6: The header has 2 columns, and this row 1.",
        'line 7: count: "x" is not of type "integer"',
        "line 8: A quote is not closed, or has text after it. "
        'Quote the whole cell, and write a quote inside it as "".',
    ]


def test_an_ambiguous_number_is_settled_by_its_column_or_an_option_or_refused():
    assert column("amount", "1.234", "2.5") == [1.234, 2.5]
    assert column("amount", "1.234", "2,5") == [1234, 2.5]
    assert column("amount", "1,234", decimal=",") == [1.234]
    assert "'1,234' could be 1234 or 1.234" in column("amount", "1,234")[0]
    assert "could be" in read("order_id;amount\nx;1.234")[0]
    assert column("count", "3544790567247868102", "3.0") == [3544790567247868102, 3]
    assert column("count", "1,200", "3,000") == [1200, 3000]
    assert all("is not of type" in row for row in column("amount", "NaN", "1e999", "1,2,3"))


def test_an_ambiguous_date_is_settled_by_its_column_or_an_option_or_refused():
    spellings = [
        "2024/3/1",
        "1 March 2024",
        "Mar 1st, 2024",
        "01-Mar-2024",
        "2024年3月1日",
        "2024-03-01 00:00",
    ]
    assert set(column("due", *spellings)) == {"2024-03-01"}
    assert column("due", "1.3.2024", "31.3.2024")[0] == "2024-03-01"
    assert column("due", "3/1/2024", date_order="mdy") == ["2024-03-01"]
    assert "could be 2024-03-01 or 2024-01-03" in column("due", "1/3/2024")[0]
    assert "four-digit year" in column("due", "1/3/24")[0]
    assert column("at", "3/13/2024 1:05 PM UTC") == ["2024-03-13T13:05:00+00:00"]


def test_booleans_and_lists():
    assert column("paid", "TRUE", "no", "") == [True, False, None]
    assert column("tags", "[1]") == [[1]]


def test_another_encoding_must_be_named():
    content = "order_id\nplain\ncafé\n".encode("cp1252")
    with pytest.raises(InvalidInput, match=r"line 3: The file is not UTF-8 text. Choose its encoding"):
        read(content)
    assert read(content, encoding="cp1252")[1] == {"order_id": "café"}
    assert read("order_id\n订单".encode("utf-16"), encoding="utf-16") == [{"order_id": "订单"}]


def test_a_workbook_is_read_from_the_sheet_that_fits():
    workbook, file = Workbook(), io.BytesIO()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Orders")
    for row in (
        ["Orders"],
        [],
        ["Order ID", "Due", "Count"],
        [123, datetime(2024, 3, 1)],
        [],
        ["x", None, 1.5],
    ):
        sheet.append(row)
    workbook.save(file)
    assert read(file.getvalue(), "a.xlsx") == [
        {"order_id": "123", "due": "2024-03-01"},
        'line 6: count: 1.5 is not of type "integer"',
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "The file is empty"),
        ("a.csv", "id,sum\n1,2", "No column is named 'order_id'. The header has 'id', 'sum'"),
        ("a.csv", "order_id,Order ID\n1,2", "More than one column is named 'order_id'"),
        ("a.json", '[{"order_id": "1"},\n{"order_id": ', "line 2: This is not valid JSON"),
        ("a.json", '[{"order_id": "1"}', "not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.xlsx", "order_id", "not a readable .xlsx workbook"),
        ("a.xls", "order_id", "Save it as .xlsx or .csv"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_says_why(name, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content, name)


def test_the_limits_hold_just_under_and_over(settings):
    settings.TOOLSNODE_MAX_FILE_ROWS, settings.TOOLSNODE_MAX_FILE_BYTES = 2, 16
    assert len(read("order_id\n12\n123\n")) == 2
    with pytest.raises(TooLarge, match="TOOLSNODE_MAX_FILE_ROWS"):
        read("order_id\n1\n2\n3\n")
    with pytest.raises(TooLarge, match="TOOLSNODE_MAX_FILE_BYTES"):
        read("order_id\n123\n123\n")


@pytest.mark.parametrize("seed", range(20))
def test_any_text_comes_back_as_it_was_written(seed, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 7)
    chance = random.Random(seed)
    rows = [{key: "".join(chance.choices(',;\t|"\n\r 0é字[', k=6)) + "x" for key in "ab"} for _ in range(20)]
    schema, text = {"properties": {"a": {"type": "string"}, "b": {"type": "string"}}}, io.StringIO()
    writer = csv.DictWriter(text, "ab", delimiter=chance.choice(",;\t|"))
    writer.writeheader()
    writer.writerows(rows)
    assert read(text.getvalue(), schema=schema) == rows
    assert read(json.dumps(rows, indent=1), "a.json", schema) == rows


@pytest.mark.parametrize(
    ("lines", "totals"),
    [
        ("a;12,- €|b;5,00- €|Summe;2.479,50 €", [4]),
        ("a;10|b;20|Subtotal;30|c;5|Sub-total:;5|Grand Total;35", [4, 6, 7]),
        ("a;10|b;20|Total;70", [4]),
        ("a;10.00|b;n/a|Total;35.00", [4]),
        ("a;$10.00|b;$20.00|Total (2 orders);$30.00", [4]),
        ("a;10,00|Gesamtsumme;10,00|合计;", [3, 4]),
        ("a;3.33|b;3.33|c;3.33|Total;10.00", [5]),
        ("a;1|East Total;1|Total for March;1", [3, 4]),
        ("Summary of March;1|Totally;2|total-7;3|Total loss of the parcel in transit;4", []),
    ],
)
def test_a_row_labelled_as_a_total_is_reported_whatever_its_sum_unless_it_is_said_to_be_data(lines, totals):
    text = "order_id;amount\n" + lines.replace("|", "\n")

    def reported(**options):
        rows = enumerate(read(text, **options), 2)
        return [line for line, row in rows if "labelled as a total" in str(row)]

    assert (reported(), reported(read_totals=True)) == (totals, [])


def test_a_list_is_read_under_the_name_of_json_lines_and_12_point_0_is_an_integer():
    schema = {"properties": {"n": {"type": "integer"}}}
    (row,) = read_rows(io.BytesIO(b'[\n{"n": 12.0}\n]'), "rows.jsonl", schema)
    assert repr(row.values) == "{'n': 12}"


def test_a_default_fills_an_empty_cell_and_a_missing_column():
    fields = {"id": {"type": "string"}, "count": {"type": "integer", "default": 1}, "unit": {"default": "kg"}}
    rows = read("id,count\na,\nb,2\n", schema={"properties": fields, "required": list(fields)})
    assert rows == [{"id": "a", "count": 1, "unit": "kg"}, {"id": "b", "count": 2, "unit": "kg"}]

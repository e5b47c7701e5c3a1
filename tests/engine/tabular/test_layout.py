"""Which line is the header, how lines are split, and that every line is accounted for."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from engine.core.errors import InvalidInput
from engine.tabular import Layout, Options, read_rows
from engine.tabular import layout as layouts

TEXT = {"type": "string"}


def wanting(*required, **optional):
    return {"properties": dict.fromkeys(required, TEXT) | optional, "required": list(required)}


def read(content, schema, layout=None, name="rows.csv", **options):
    """Each row's values, or its line and the code of its first fault."""
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    rows = read_rows(file, name, schema, Options(**options), layout)
    return [(row.line, getattr(row.faults[0], "code", "")) if row.faults else row.values for row in rows]


def test_a_cell_that_looks_like_a_header_is_data_and_the_column_is_left_to_choose():
    content = "Id,Type,Description\n1,Bug,a\n2,Bug,b\n3,Question,c\n4,Bug,d\n5,Task,e\n"
    layout = Layout()
    with pytest.raises(InvalidInput, match="line 1: No column is named 'question'"):
        read(content, wanting("question"), layout)
    assert list(layout.columns) == ["Id", "Type", "Description"]
    rows = read(content, wanting("question"), columns={"question": "Description"})
    assert [row["question"] for row in rows] == list("abcde")


@pytest.mark.parametrize("schema", [{}, wanting("text")], ids=["no schema", "schema"])
@pytest.mark.parametrize(
    ("content", "line", "separator", "first"),
    [
        (",text,label\n0,a,b\n1,c,d\n", 1, ",", {"text": "a", "label": "b"}),
        (",text\n0,a\n1,c\n", 1, ",", {"text": "a"}),
        ("text,label,\na,b,note\nc,d,note\n", 1, ",", {"text": "a", "label": "b"}),
        ("text,tags\nAnn,red;green;blue\nBo,a;b;c\n", 1, ",", {"text": "Ann", "tags": "red;green;blue"}),
        ("sep=;\ntext;a,b,c\n1,2;3,4\n5;6\n", 2, ";", {"text": "1,2", "a,b,c": "3,4"}),
        ("Report,,\ntext,b,c\n1,,\n2,,\n", 2, ",", {"text": "1", "b": "", "c": ""}),
        ("Report\ntext,b,c\n1,,\n2,,\n", 2, ",", {"text": "1", "b": "", "c": ""}),
        ("Text\nid,text\n1,a\n2,b\n", 2, ",", {"id": "1", "text": "a"}),
        ("Report, March, draft\n\nid,text\n1,a\n2,b\n", 3, ",", {"id": "1", "text": "a"}),
        ("Exported:,2024-03-01\nid,text\n1,a\n2,b\n", 2, ",", {"id": "1", "text": "a"}),
        ("Report,March\nid;text\n1;a\n2;b\n", 2, ";", {"id": "1", "text": "a"}),
        ("text\nHello, world\nHi, you\n", 1, layouts.NO_SEPARATOR, {"text": "Hello, world"}),
    ],
)
def test_the_header_and_the_separator(schema, content, line, separator, first):
    layout = Layout()
    rows = read(content, schema, layout)
    assert rows[0] == first
    assert (len(rows), layout.header_line, layout.separator) == (2, line, separator)


def test_the_user_chooses_the_header_line_and_the_separator():
    content, layout = "note\n" * 120 + "a:b,c\n1:2,3\n", Layout()
    assert read(content, {}, layout, header_line=121, separator=":") == [{"a": "1", "b,c": "2,3"}]
    assert layout.remarks() == [("Passed over, above the header", "lines 1\u2013120")]
    with pytest.raises(InvalidInput, match="Line 200 has no cells"):
        read(content, {}, header_line=200)


@pytest.mark.parametrize(("last", "read_as"), [("z", "z"), ('say "hi" now', 'say "hi" now'), ('5"', '5"')])
def test_a_stray_quote_spoils_only_its_own_line(last, read_as):
    rows = read(f'id\ttext\n1\ta\n2\t"oops\n3\tc\n4\t{last}\n5\te\n', wanting("text"))
    assert rows[1] == (3, "stray_quote")
    assert [row["text"] for row in rows[:1] + rows[2:]] == ["a", "c", read_as, "e"]


def test_columns_of_one_name_are_both_kept_or_one_is_chosen():
    content = "text,Labels,Labels\na,b,c\n"
    assert read(content, wanting("text")) == [{"text": "a", "Labels (1)": "b", "Labels (2)": "c"}]
    with pytest.raises(InvalidInput, match="More than one column is named 'Labels'"):
        read(content, wanting("label"), columns={"label": "Labels"})
    assert read(content, wanting("label"), columns={"label": "Labels (2)"})[0]["label"] == "c"


def test_amounts_have_one_currency_to_a_column():
    def amounts(*cells):
        rows = read("\n".join(["n", *cells]), {"properties": {"n": {"type": "number"}}})
        return [row["n"] if isinstance(row, dict) else row[1] for row in rows]

    assert amounts("$7.25", "-$1,200.50", "($3)", "4", "$1,200") == [7.25, -1200.5, -3, 4, 1200]
    assert amounts("1,50\u00a0€", "1.234 €") == [1.5, 1234]
    assert amounts("CHF 12.50") == [12.5]
    assert amounts("1.234 €") == ["ambiguous_number"]
    assert amounts("$1", "2 €") == ["currencies"] * 2
    assert amounts("5 MIO", "1$2") == ["", ""]


NAMES = ["text", "label", "Id", "Type", "Notes"]
CELLS = st.sampled_from(
    ["", "Text", "label", "Id", "7", "a, b", "x;y;z;w", "p|q", 'a "b"', "1\t2", "two\nlines"]
)
TITLES = st.sampled_from(["", "Report", "Orders, March, draft", "Exported 2024-03-01", '"Draft" copy'])


@st.composite
def tables(draw):
    """The header, and the rows below it. None is a blank line, and "short" a row that lacks cells."""
    names = draw(st.permutations(NAMES))[: draw(st.integers(2, 5))]
    header = [""] * draw(st.booleans()) + names + [""] * draw(st.booleans())
    cells = st.lists(CELLS, min_size=len(header), max_size=len(header))
    rows = draw(st.lists(cells | st.sampled_from([None, "short", header]), max_size=8))
    return header, [[f"first {place}" for place in range(len(names) + (not header[0]))], *rows]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(tables(), st.lists(TITLES, max_size=3), st.sampled_from([*",;\t|", "xlsx"]), st.booleans(), st.data())
def test_every_line_is_read_reported_or_passed_over_and_the_rows_equal_the_table(
    table, titles, kind, pad, data
):
    header, rows = table
    names = [name for name in header if name]
    schema = data.draw(st.sampled_from([wanting(*names), wanting(names[-1])]))
    lines = [[title] + [""] * (len(header) - 1) * pad for title in titles] + [header]
    lines += [[] if row is None else ["short"] if row == "short" else row for row in rows]
    if kind == "xlsx":
        book, file = Workbook(), io.BytesIO()
        for line in lines:
            book.active.append([cell or None for cell in line])
        book.save(file)
        count = max(number for number, line in enumerate(lines, 1) if any(line))
    else:
        text = io.StringIO()
        csv.writer(text, delimiter=kind).writerows(lines)
        file, count = io.BytesIO(text.getvalue().encode()), text.getvalue().count("\n")

    layout = Layout()
    found = list(read_rows(file, "a.xlsx" if kind == "xlsx" else "a.csv", schema, layout=layout))

    ranges = [each for noted in layout.lines.values() for each in noted["ranges"]]
    shown = [line for first, last in ranges for line in range(first, last + 1)]
    assert sorted([*shown, layout.header_line, *(row.line for row in found)]) == list(range(1, count + 1))
    body = [line for line in lines[len(titles) + 1 :] if any(line) and line != header]
    if kind != "xlsx":
        assert sum(bool(row.faults) for row in found) == body.count(["short"])
        body = [line for line in body if line != ["short"]]
    padded = (zip(header, [*line, *[""] * len(header)], strict=False) for line in body)
    assert [row.values for row in found if not row.faults] == [
        {name: cell for name, cell in line if name} for line in padded
    ]

"""A row that is too large to hold is refused before it has been read to its end."""

import io
import json
from zipfile import ZipFile

import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from engine.core.errors import InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.tabular import read_rows, workbook
from tests.engine.tabular.test_workbooks import SCHEMA, read, sheet_of


def rows_of(text, name):
    return list(read_rows(io.BytesIO(text.encode()), name, SCHEMA))


@pytest.mark.parametrize("filler", [b"<c><v>1</v></c>", b"<unknown/>", b"<nested>"])
def test_a_workbooks_row_of_a_million_cells(monkeypatch, filler):
    def edit(xml):
        return xml.replace(b"<dimension", b"<other").replace(
            b'<row r="2">', b'<row r="2">' + filler * 1_000_000
        )

    def open_member(*arguments, **options):
        member = ZipFile.open(*arguments, **options)
        read_part = member.read
        member.read = lambda size=-1: sizes.append(size) or read_part(size)
        return member

    sizes = []
    monkeypatch.setattr(workbook, "_MOST_ELEMENTS", 1000)
    monkeypatch.setattr(workbook._Archive, "open", open_member)
    with pytest.raises(TooLarge, match="line 2: A row has more than 16,384 cells"):
        read(sheet_of(["code"], ["a"]), edit=edit)
    assert 0 < sum(size for size in sizes if size > 0) < 100_000


def with_shared_texts(*texts):
    """A workbook whose one column has these texts, kept in a table of their own as Excel keeps them."""
    saved, file = io.BytesIO(), io.BytesIO()
    sheet_of(*([number] for number in range(len(texts)))).parent.save(saved)
    listed = f'<Override PartName="/xl/texts.xml" ContentType="{SHARED_STRINGS}"/></Types>'.encode()
    with ZipFile(saved) as source, ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b't="n"', b't="s"').replace(b"</Types>", listed))
        entries = "".join(f"<si><t>{text}</t></si>" for text in texts)
        target.writestr("xl/texts.xml", f'<sst xmlns="{SHEET_MAIN_NS}">{entries}</sst>')
    return file


def test_a_workbooks_other_parts_are_bounded_too(monkeypatch):
    file = with_shared_texts("code", "a", "b")
    assert [row.values for row in read_rows(file, "a.xlsx", SCHEMA)] == [{"code": "a"}, {"code": "b"}]
    monkeypatch.setattr(LIMITS, "max_parsed_values", 2)
    with pytest.raises(TooLarge, match="more texts than the limit of 2"):
        list(read_rows(file, "a.xlsx", SCHEMA))
    monkeypatch.setattr(workbook, "_LARGEST_WHOLE_PART", 50_000)
    with pytest.raises(TooLarge, match=r"xl/styles\.xml is too large"):
        read(sheet_of(["code"]), edit=lambda xml: xml.replace(b"<fonts", b" " * 50_000 + b"<fonts"))


def test_a_csv_row_has_as_many_cells_as_a_sheet_and_any_number_of_quoted_commas():
    commas = "," * 20_000
    for text in (f"code,n\na,1\n{commas}\n", f"code,n{commas}\na,1\n"):
        with pytest.raises(TooLarge, match="more than 16,384 cells"):
            rows_of(text, "a.csv")
    rows = rows_of(f'code,n\n"{commas}",1\n"a\n{commas}",2\n{";" * 20_000},3\n', "a.csv")
    assert [row.values["n"] for row in rows] == [1, 2, 3]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_an_endless_row_refuses_the_file(monkeypatch, name):
    monkeypatch.setattr(LIMITS, "max_value_bytes", 1000)
    with pytest.raises(TooLarge, match="A row is over 4 times the limit of 1,000 bytes"):
        rows_of(json.dumps({"code": "x" * 200_000}), name)


def test_json_rows_are_counted_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr(LIMITS, "max_parsed_values", 1000)
    crowded = json.dumps({"code": "a", "n": [{}] * 50_000})
    bad, good = rows_of(f'{crowded}\n{{"code": "b"}}', "a.jsonl")
    assert "TOOLSNODE_MAX_PARSED_VALUES" in bad.faults[0].message and good.values == {"code": "b"}
    with pytest.raises(TooLarge, match=r"line 2: .*TOOLSNODE_MAX_PARSED_VALUES"):
        rows_of(f"[\n{crowded}]", "a.json")
    with pytest.raises(InvalidInput, match="not valid JSON"):
        rows_of(f'[{{"code" "a"}}, {crowded}]', "a.json")

"""A workbook gives what its cells show."""

import io
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from engine.core.errors import InvalidInput
from engine.tabular import Layout, Options, read_rows
from engine.tabular.number_formats import shown_number

SCHEMA = {"properties": {"code": {"type": "string"}, "n": {"type": "number"}}, "required": ["code"]}


def sheet_of(*rows):
    sheet = Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def read(sheet, /, layout=None, schema=SCHEMA, edit=lambda xml: xml, **options):
    saved, file = io.BytesIO(), io.BytesIO()
    sheet.parent.save(saved)
    with ZipFile(saved) as source, ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name)))
    rows = read_rows(file, "a.xlsx", schema, Options(**options), layout)
    return [row.faults[0].code if row.faults else row.values for row in rows]


def test_formats_escapes_and_merged_cells():
    sheet = sheet_of(
        ["code", "n"], [2134, 0.256], ["a_x000D_\nb_x005F_x0020_", 0.1 + 0.2], [None, 3], [], [7, 4]
    )
    sheet["A2"].number_format, sheet["B2"].number_format = "00000", "0%"
    sheet.merge_cells("A3:A5")
    text = "a\r\nb_x0020_"
    assert read(sheet) == [
        {"code": "02134", "n": 0.256},
        {"code": text, "n": 0.3},
        {"code": text, "n": 3},
        {"code": "7", "n": 4},
    ]
    assert read(sheet, schema={})[0] == {"code": "02134", "n": 0.256}


@pytest.mark.parametrize(
    ("value", "format", "shown"),
    [
        (1234567, "00000", "1234567"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        (5551234567, "(###) ###-####", "(555) 123-4567"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (-7.255, '"$"#,##0.00_);[Red]("$"#,##0.00)', "($7.26)"),
        (-0.256, "0.0%", "-25.6%"),
        (0.5, "#.##", ".5"),
        (7, '"No. "000', "No. 007"),
        (1500000, '0.0,,"M"', "1.5M"),
        (12, "@", "12"),
        (12.5, "0.00E+00", "12.5"),
    ],
)
def test_a_number_is_shown_by_its_format(value, format, shown):
    assert shown_number(value, format) == shown


def test_an_error_or_an_unsaved_formula_is_a_bad_row_unless_its_column_is_left_out():
    sheet = sheet_of(["code", "n"], ["#N/A", 1], ["a", "=1+1"], ["b", "=2+2"], ["c", '=""'])

    def calculate(xml):
        for empty in (b"<v />", b"<v/>", b"<v></v>"):
            xml = xml.replace(b"<f>2+2</f>" + empty, b"<f>2+2</f><v>4</v>")
        return xml.replace(b'<c r="B5"', b'<c t="str" r="B5"')

    assert read(sheet, edit=calculate) == [
        "cell_error",
        "unsaved_formula",
        {"code": "b", "n": 4},
        {"code": "c"},
    ]
    assert read(sheet, columns={"n": ""})[1] == {"code": "a"}


def test_hidden_rows_and_unnamed_columns_are_announced():
    sheet, layout = sheet_of(["code", "n"], ["a", 1, "note"], ["b", 2, "note"]), Layout()
    sheet.row_dimensions[3].hidden = True
    assert read(sheet, layout) == read(sheet, schema={}) == [{"code": "a", "n": 1}, {"code": "b", "n": 2}]
    assert layout.remarks() == [
        ("Hidden in the sheet, but read", "line 3"),
        ("Columns left out", "column 3, which has no name"),
    ]
    assert read(sheet, skip_hidden_rows=True) == [{"code": "a", "n": 1}]


def test_a_title_above_mostly_empty_columns_is_no_header():
    sheet = sheet_of(["Orders"], ["code", "n", "notes"], ["a"], ["b"], ["c"])
    assert [row["code"] for row in read(sheet, schema={})] == ["a", "b", "c"]


def test_of_two_sheets_that_fit_the_user_chooses_one():
    sheet, layout = sheet_of(["code"], ["a"]), Layout()
    april = sheet.parent.create_sheet("April")
    april["A1"], april["A2"] = "code", "b"
    with pytest.raises(InvalidInput, match="Choose the sheet"):
        read(sheet, layout)
    assert layout.sheets == ["Sheet", "April"]
    assert read(sheet, sheet="April") == [{"code": "b"}]
    with pytest.raises(InvalidInput, match="No sheet is named 'May'"):
        read(sheet, sheet="May")

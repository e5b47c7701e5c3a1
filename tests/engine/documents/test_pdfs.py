import io
import random

import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageOps

from engine.core.errors import ToolError
from engine.documents import Document, DocumentError
from engine.documents.files import DocumentFile
from tests.support.documents import pdf, picture, placed, receipt_pdf, scanned_pdf, text_pdf, written


def texts(document):
    return [line.text for page in document.pages for line in page.lines]


def test_a_pdfs_own_text_is_read_without_ocr_and_split_at_columns(read, without_extra):
    document = read(text_pdf(["Café Müller, 5 €", ("Total due", "12.50")], [], ["The end"]))
    assert document.text == "Café Müller, 5 €\nTotal due\n12.50\n\n\n\nThe end"
    assert [(page.number, page.width, page.height) for page in document.pages] == [
        (number, 420, 595) for number in (1, 2, 3)
    ]
    assert {line.confidence for line in document.pages[0].lines} == {1}
    assert Document.from_json(document.to_json()) == document


def test_lines_follow_the_page_and_not_the_order_in_the_file(read):
    words = [("Amount", 40, 60), ("due", 93, 60), ("9.00", 300, 61), ("Second", 40, 80), ("row", 92, 80)]
    for seed in range(8):
        random.Random(seed).shuffle(words)
        assert texts(read(pdf({"content": written(words)}))) == ["Amount due", "9.00", "Second row"]


def test_a_slanted_watermark_does_not_break_the_lines(read):
    mark = "BT /F 40 Tf 0.7 0.7 -0.7 0.7 20 380 Tm (DRAFT COPY) Tj ET"
    found = texts(
        read(pdf({"content": written(placed(["First line here", "Second line here"])) + f"\n{mark}"}))
    )
    assert sorted(found) == ["DRAFT COPY", "First line here", "Second line here"]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("crop", ["", "/CropBox [20 400 380 570]"])
def test_boxes_cover_the_ink_of_a_turned_and_cropped_page(read, tmp_path, rotation, crop):
    content = written([*placed(["Invoice 7", ("Total", "12.50")]), ("Footer", 40, 500)])
    document = read(pdf({"content": content, "entries": f"/Rotate {rotation} {crop}"}))
    assert texts(document) == ["Invoice 7", "Total", "12.50", *([] if crop else ["Footer"])]

    (page,) = document.pages
    shown = Image.open(io.BytesIO(DocumentFile(tmp_path / "file", "bill").picture(1)))
    assert shown.width / shown.height == pytest.approx(page.width / page.height, rel=0.01)
    ink = ImageOps.invert(shown.convert("L")).point(lambda value: value > 100)
    for line in page.lines:
        box = [edge * side for edge, side in zip(line.box, shown.size * 2, strict=True)]
        assert ink.crop(box).getbbox()
        assert (line.box[2] - line.box[0]) * (line.box[3] - line.box[1]) < 0.02
        ImageDraw.Draw(ink).rectangle(box, fill=0)
    assert ink.getbbox() is None


def test_a_filled_in_field_is_read(read):
    field = (
        "<< /Subtype /Widget /FT /Tx /T (total) /V (88.20) /DA (/F 12 Tf 0 g) /Rect [300 528 380 548] /F 4 >>"
    )
    form = "/AcroForm << /Fields [] /NeedAppearances true /DR << /Font << /F 3 0 R >> >> >>"
    document = read(
        pdf({"content": written(placed(["Total"])), "entries": f"/Annots [{field}]"}, catalog=form)
    )
    assert texts(document) == ["Total", "88.20"]
    assert document.pages[0].lines[1].box[:2] == pytest.approx((300 / 420, 50 / 595), abs=0.01)


def test_a_scan_goes_through_ocr_even_if_it_carries_a_stamp(read):
    scan = {"image": picture(["Scanned words"])}
    pages = read(
        pdf(scan, {"content": written(placed(["Typed"]))}, scan | {"content": written([("Page 3", 40, 570)])})
    )
    assert [page.text for page in pages.pages] == ["Scanned words", "Typed", "Scanned words\nPage 3"]


def test_a_scan_inside_another_pdfs_page_goes_through_ocr(read):
    with (
        pypdfium2.PdfDocument(scanned_pdf(picture(["Scanned words"]), stamp="Page 1")) as inner,
        pypdfium2.PdfDocument.new() as outer,
    ):
        page = outer.new_page(420, 595)
        page.insert_obj(inner.page_as_xobject(0, outer).as_pageobject())
        page.gen_content()
        outer.save(file := io.BytesIO())
    assert texts(read(file.getvalue())) == ["Scanned words", "Page 1"]


def test_a_font_that_hides_its_characters_goes_through_ocr(read):
    mapping = "begincmap 1 begincodespacerange <00> <ff> endcodespacerange"
    mapping += " 1 beginbfrange <20> <7e> <e020> endbfrange"
    stream = f"99 0 obj\n<< /Length {len(mapping)} >>\nstream\n{mapping}\nendstream\nendobj\nxref\n0"
    data = text_pdf(["Hidden words"]).replace(b"/WinAnsiEncoding", b"/WinAnsiEncoding /ToUnicode 99 0 R")
    assert texts(read(data.replace(b"xref\n0", stream.encode()))) == ["Hidden words"]


@pytest.mark.parametrize("data", [text_pdf([]), scanned_pdf(picture([]))], ids=["blank", "blank scan"])
def test_a_pdf_that_yields_no_text_is_never_an_empty_success(read, data):
    with pytest.raises(DocumentError, match="'bill' has no text that can be read"):
        read(data)


def test_without_the_extra_a_scan_says_what_to_install(read, without_extra):
    assert "TOTAL" in read(receipt_pdf()).text
    with pytest.raises(ToolError, match=r"pip install '\.\[documents\]'"):
        read(scanned_pdf(picture(["Scanned words"])))

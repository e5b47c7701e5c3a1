import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from engine.documents.files import DocumentFile
from tests.support.documents import encoded, picture

PAGE = picture(["Harbour Books Limited", ("Total due", "12.50")])
GREY = PAGE.convert("L")
TURNS = Image.Transpose
STORED_FOR = {
    2: TURNS.FLIP_LEFT_RIGHT,
    3: TURNS.ROTATE_180,
    4: TURNS.FLIP_TOP_BOTTOM,
    5: TURNS.TRANSPOSE,
    6: TURNS.ROTATE_90,
    7: TURNS.TRANSVERSE,
    8: TURNS.ROTATE_270,
}


def photo(orientation, format="JPEG"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encoded(PAGE.transpose(STORED_FOR[orientation]), format, exif=exif)


def transparent():
    image = Image.new("RGBA", PAGE.size, "black")
    image.putalpha(ImageOps.invert(GREY))
    return image


def sixteen_bit():
    return Image.fromarray(np.asarray(GREY).astype(np.uint16) * 250 + 1000)


FILES = {
    "transparent PNG": lambda: encoded(transparent()),
    "transparent WebP": lambda: encoded(transparent(), "WEBP"),
    "palette GIF": lambda: encoded(PAGE, "GIF"),
    "BMP": lambda: encoded(PAGE, "BMP"),
    "AVIF": lambda: encoded(PAGE, "AVIF", speed=10),
    "CMYK JPEG": lambda: encoded(PAGE.convert("CMYK"), "JPEG"),
    "CMYK TIFF": lambda: encoded(PAGE.convert("CMYK"), "TIFF"),
    "16-bit PNG": lambda: encoded(sixteen_bit()),
    "16-bit TIFF": lambda: encoded(sixteen_bit(), "TIFF"),
    "fax": lambda: encoded(
        GREY.resize((630, 446)).convert("1"), "TIFF", compression="group4", dpi=(200, 100)
    ),
    **{f"JPEG turned {turn}": lambda turn=turn: photo(turn) for turn in STORED_FOR},
    **{f"{format} turned": lambda format=format: photo(6, format) for format in ("PNG", "WEBP", "TIFF")},
}


@pytest.mark.parametrize("kind", FILES)
def test_each_kind_of_image_is_shown_as_a_person_sees_it(tmp_path, kind):
    (path := tmp_path / "file").write_bytes(FILES[kind]())
    file = DocumentFile(path, "bill")
    shown = Image.open(io.BytesIO(file.picture(1)))
    assert (shown.format, shown.size, file.sizes) == ("JPEG", PAGE.size, [list(PAGE.size)])
    assert not shown.getexif()
    seen, drawn = (np.asarray(each.convert("L").reduce(6), float) for each in (shown, PAGE))
    assert np.abs(seen - drawn).max() < 50


def test_the_boxes_of_a_photo_turned_by_exif_match_what_the_reviewer_sees(read):
    (page,) = read(photo(6)).pages
    assert (page.width, page.height) == PAGE.size
    assert [line.text for line in page.lines] == ["Harbour Books Limited", "Total due", "12.50"]
    assert page.lines[2].box == pytest.approx((300 / 420, 76 / 595, 336 / 420, 90 / 595), abs=0.015)
    assert 0.9 < page.lines[2].confidence <= 1


def test_each_page_of_a_tiff_is_read_even_if_it_was_scanned_turned(read):
    turned = [PAGE.transpose(turn) for turn in (TURNS.ROTATE_90, TURNS.ROTATE_180)]
    pages = read(encoded(picture(["First page"]), "TIFF", save_all=True, append_images=turned)).pages
    assert [page.text for page in pages] == ["First page", *["Harbour Books Limited\nTotal due\n12.50"] * 2]
    assert (pages[1].width, pages[1].height) == PAGE.size[::-1]
    assert pages[2].lines[2].box == pytest.approx((84 / 420, 505 / 595, 120 / 420, 519 / 595), abs=0.015)

import random

import pytest
from PIL import Image

from engine.documents import DocumentError
from engine.documents.files import DocumentFile
from tests.support.documents import encoded, encrypted_pdf, picture, receipt_pdf, scanned_pdf, text_pdf

PAGE = picture(["Some words"], scale=0.5)
LARGE = Image.new("L", (2000, 1000))


def tiff(*pages, **options):
    return encoded(
        pages[0], "TIFF", save_all=True, append_images=[page.copy() for page in pages[1:]], **options
    )


REFUSED = {
    "empty": (b"", "is empty"),
    "HEIC": (b"\0\0\0\x18ftypheic" + bytes(40), "is not a PDF or an image .* Save it as one of those"),
    "SVG": (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "is not a PDF or an image"),
    "PostScript": (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "is not a PDF or an image"),
    "encrypted": (encrypted_pdf(), "is encrypted"),
    "update cut short": (receipt_pdf() + b"9 0 obj\n<< /Length", "is damaged or cut short"),
    "long PDF": (
        text_pdf(*[["Hi"]] * 4),
        r"has more pages than the limit of 3 \(TOOLSNODE_MAX_DOCUMENT_PAGES",
    ),
    "long TIFF": (tiff(*[PAGE] * 4), "has more pages than the limit of 3"),
    "large PNG": (
        encoded(LARGE),
        r"has an image of 2,000 by 1,000 pixels, over .* \(TOOLSNODE_MAX_IMAGE_PIXELS",
    ),
    "large last page": (tiff(PAGE, LARGE), "has an image of 2,000 by 1,000 pixels"),
    "large scan": (scanned_pdf(LARGE), "has an image of 2,000 by 1,000 pixels"),
    "long page": (
        text_pdf(["Words " * 9] * 18),
        r"has more bytes of text .* \(TOOLSNODE_MAX_DOCUMENT_TEXT_BYTES",
    ),
    "much text": (text_pdf(*[["Words " * 9] * 6] * 3), "has more bytes of text"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_names_the_file_and_the_cause_and_harms_no_other(read, settings, kind):
    settings.TOOLSNODE_MAX_DOCUMENT_PAGES, settings.TOOLSNODE_MAX_IMAGE_PIXELS = 3, 1_000_000
    settings.TOOLSNODE_MAX_DOCUMENT_TEXT_BYTES = 1500
    data, sentence = REFUSED[kind]
    with pytest.raises(DocumentError, match=f"^The file 'bill' {sentence}") as refusal:
        read(data)
    assert refusal.value.retryable is False
    assert read(text_pdf(["a"], ["b"], ["c"])).text == "a\n\nb\n\nc"


WHOLE = {
    "PDF": text_pdf(["One"], ["Two"]),
    "TIFF": tiff(PAGE, PAGE, PAGE),
    "compressed TIFF": tiff(PAGE, PAGE, PAGE, compression="tiff_lzw"),
    **{format: encoded(PAGE, format) for format in ("JPEG", "PNG", "WEBP")},
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_file_that_is_cut_short_is_never_taken_for_the_whole(tmp_path, kind):
    data = WHOLE[kind]
    for length in [
        len(data) // 3 + 20,
        len(data) - 40,
        *random.Random(1).sample(range(16, len(data) - 40), 3),
    ]:
        (path := tmp_path / "file").write_bytes(data[:length])
        file = DocumentFile(path, "bill")
        with pytest.raises(DocumentError, match="'bill' is damaged or cut short"):
            [file.picture(number) for number in range(1, len(file.sizes) + 1)]

"""A PDF as a document, through PDFium."""

import os
from pathlib import Path

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL.Image import Image

from . import pdf_text
from .layout import Span
from .sources import Refused, Size, check_pixels, picture_size

_LARGEST_SCALE = 300 / 72
_TAIL_BYTES = 1024 * 1024
# A page with so little text may be a scan with a stamp, if it has this much of images or of outlines.
_FEW_CHARACTERS = 300
_FEW_LINES = 5
_SCANNED_SHARE = 0.1
_MANY_PATHS = 200


class PdfSource:
    def __init__(self, path: Path, max_pixels: int) -> None:
        self._path, self._max_pixels = path, max_pixels
        try:
            self._pdf = pdfium.PdfDocument(path)
        except pdfium.PdfiumError as error:
            locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
            raise Refused("encrypted" if locked else "damaged") from None
        self._pdf.init_forms()

    def count(self, most: int) -> int:
        # PDFium opens what is left of a file that is cut short, and would pass it off as the whole.
        with self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            _, end_mark, rest = file.read().rpartition(b"%%EOF")
        if not end_mark or b" obj" in rest:
            raise Refused("damaged")
        return len(self._pdf)

    def size(self, index: int) -> Size:
        try:
            width, height = self._pdf.get_page_size(index)
        except pdfium.PdfiumError:
            raise Refused("damaged") from None
        if min(width, height) < 1:
            raise Refused("damaged")
        return round(width, 2), round(height, 2)

    def picture(self, index: int, longest_side: int) -> Image:
        size, page = self.size(index), self._pdf[index]
        self._image_area(page)
        scale = max(picture_size(size, longest_side, _LARGEST_SCALE)) / max(size)
        picture: Image = page.render(scale=scale).to_pil().convert("RGB")
        return picture

    def own_text(self, index: int) -> tuple[list[Span], bool]:
        (width, height), page = self.size(index), self._flattened(index)
        spans = pdf_text.spans_of(page)
        if not spans:
            return [], raw.FPDFPage_CountObjects(page) > 0
        if len(spans) > _FEW_LINES and sum(len(span.text) for span in spans) >= _FEW_CHARACTERS:
            return spans, False
        paths = sum(1 for _ in page.get_objects([raw.FPDF_PAGEOBJ_PATH]))
        return spans, paths >= _MANY_PATHS or self._image_area(page) >= _SCANNED_SHARE * width * height

    def close(self) -> None:
        self._pdf.close()

    def _flattened(self, index: int) -> pdfium.PdfPage:
        """The page with its filled-in fields and stamps made part of its text. The file stays as it is."""
        page = self._pdf[index]
        if not raw.FPDFPage_GetAnnotCount(page):
            return page
        visible = page.get_bbox()  # Flattening forgets boxes that the page only inherits.
        page.set_mediabox(*visible)
        page.set_cropbox(*visible)
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        page.close()
        return self._pdf[index]

    def _image_area(self, page: pdfium.PdfPage) -> float:
        """How much of the page its images cover. It refuses an image with too many pixels."""
        total = 0.0
        for part in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
            check_pixels(part.get_px_size(), self._max_pixels)
            area = 1.0
            while part is not None:
                matrix = part.get_matrix()
                area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
                part = part.container
            total += area
        return total

"""What a request can ask for: the sizes of all pages, or one page's lines or picture."""

import io
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from . import layout
from .images import ImageSource
from .pdfs import PdfSource
from .sources import Refused, Source

_LONGEST_SIDE = 8000
_THUMBNAIL_SIDE = 256


def perform(request: dict[str, Any]) -> dict[str, Any] | bytes:
    with closing(_open(Path(request["path"]), request["max_pixels"])) as source:
        index = request["page"] - 1
        match request["action"]:
            case "sizes":
                count = source.count(request["max_pages"])
                if count > request["max_pages"]:
                    raise Refused("pages")
                return {"sizes": [source.size(each) for each in range(count)]}
            case "text" | "ocr" as action:
                page = _lines(source, index, with_ocr=action == "ocr")
                if len(json.dumps(page, ensure_ascii=False)) > request["max_text_bytes"]:
                    raise Refused("text")
                return page
            case action:
                side = _THUMBNAIL_SIDE if action == "thumbnail" else _LONGEST_SIDE
                picture = source.picture(index, side)
                picture.info.clear()  # A comment or a colour profile of the upload would be copied.
                picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
                return jpeg.getvalue()


def _open(path: Path, max_pixels: int) -> Source:
    with path.open("rb") as file:
        is_pdf = file.read(1024).lstrip(b"\xef\xbb\xbf\x00\t\n\r ").startswith(b"%PDF-")
    return PdfSource(path, max_pixels) if is_pdf else ImageSource(path, max_pixels)


def _lines(source: Source, index: int, *, with_ocr: bool) -> dict[str, Any]:
    size = source.size(index)
    spans, needs_ocr = source.own_text(index)
    if needs_ocr and with_ocr:
        picture = source.picture(index, _LONGEST_SIDE)
        source.close()  # OCR needs the memory that the full-sized image takes.
        from . import ocr

        picture = ocr.compact(picture)
        spans = layout.combined(spans, ocr.read(picture, size))
    return {"lines": layout.as_lines(spans, size), "needs_ocr": needs_ocr}

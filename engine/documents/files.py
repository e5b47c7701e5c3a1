"""Reads a local file as a document. All of it blocks, while a child process does the work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from engine.core.values import dump
from engine.documents.child_process import Reply
from engine.documents.errors import DocumentError
from engine.documents.extra import check_extra
from engine.documents.limits import limit
from engine.documents.lines import Document, Page
from engine.documents.pool import READING, Caller, Pool


@dataclass
class DocumentFile:
    path: Path
    name: str
    caller: Caller = field(default_factory=Caller)
    pool: Pool = READING

    @cached_property
    def sizes(self) -> list[list[float]]:
        """Each page's width and height. It refuses a file that is past a limit, before any page is read."""
        sizes: list[list[float]] = self._ask(self.pool, "sizes")[0]["sizes"]
        return sizes

    def own_text(self, number: int) -> tuple[Page, bool]:
        """The page with only the text that the file spells out, and whether it needs OCR."""
        return self._page(self.pool, "text", number)

    def with_ocr(self, number: int) -> Page:
        check_extra()
        return self._page(READING, "ocr", number)[0]

    def picture(self, number: int) -> bytes:
        """The page as a JPEG."""
        return self._ask(self.pool, "picture", number)[1]

    def thumbnail(self) -> bytes:
        return self._ask(self.pool, "thumbnail")[1]

    def read(self, ocr: Callable[[int], Page] | None = None) -> Document:
        """All pages. `ocr` stands in for `with_ocr`, for a caller that keeps such pages."""
        pages, room = [], limit("TOOLSNODE_MAX_DOCUMENT_TEXT_BYTES")
        for number in range(1, len(self.sizes) + 1):
            page, needs_ocr = self.own_text(number)
            pages.append((ocr or self.with_ocr)(number) if needs_ocr else page)
            room -= len(dump(pages[-1].to_json()).encode())
            if room < 0:
                raise DocumentError(self.name, "text")
        if not any(page.lines for page in pages):
            raise DocumentError(self.name, "empty")
        return Document(tuple(pages))

    def _page(self, pool: Pool, action: str, number: int) -> tuple[Page, bool]:
        width, height = self.sizes[number - 1]
        reply = self._ask(pool, action, number)[0]
        return Page.from_json(reply | {"number": number, "width": width, "height": height}), reply[
            "needs_ocr"
        ]

    def _ask(self, pool: Pool, action: str, number: int = 1) -> Reply:
        request = {
            "action": action,
            "path": str(self.path.absolute()),
            "page": number,
            "max_pages": limit("TOOLSNODE_MAX_DOCUMENT_PAGES"),
            "max_pixels": limit("TOOLSNODE_MAX_IMAGE_PIXELS"),
            "max_text_bytes": limit("TOOLSNODE_MAX_DOCUMENT_TEXT_BYTES"),
        }
        reply, picture = pool.ask(request, self.caller)
        if "refused" in reply:
            raise DocumentError(self.name, reply["refused"], reply["detail"])
        return reply, picture


def read_file(path: Path | str, name: str) -> Document:
    """The text of a PDF or an image. Raises `DocumentError`, which calls the file `name`."""
    return DocumentFile(Path(path), name).read()

"""An attachment as a document. Whatever is made from it is kept in its storage folder, and made only once."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from django.db import connection

from engine.attachments.storage import get_derived, is_remote, local_file, put_derived
from engine.core.attachments import OpenAttachment
from engine.core.values import dump, load
from engine.documents import extra
from engine.documents.errors import Abandoned, DocumentError
from engine.documents.files import DocumentFile
from engine.documents.lines import Document, Page
from engine.documents.pool import READING, Caller, Pool
from engine.models import Attachment

_DOCUMENT = "document.json"
_SIZES = "sizes.json"
# Drawing a page takes about as long as downloading this much, so drawing ahead about doubles one wait.
_BYTES_A_PAGE_AHEAD = 4_000_000
_MOST_PAGES_AHEAD = 20


class StoredDocument(ExitStack):
    """Use it in a `with` block. Unless it is given a `path`, it fetches the file when it first needs it."""

    def __init__(
        self, attachment: Attachment, caller: Caller, pool: Pool = READING, path: Path | None = None
    ) -> None:
        super().__init__()
        self._attachment, self._caller, self._pool, self._path = attachment, caller, pool, path

    @cached_property
    def sizes(self) -> list[list[float]]:
        sizes: list[list[float]] = load(self._kept(_SIZES, lambda: dump(self._file.sizes).encode()).decode())
        return sizes

    def picture(self, number: int) -> bytes:
        """After the download of a large file, it draws the next pages too.

        Keeping the download instead would leave a copy on this machine that an erasure cannot reach.
        """
        picture = self._picture(number)
        if number > 1 and "_file" in vars(self) and is_remote():
            ahead = min(self._attachment.size // _BYTES_A_PAGE_AHEAD, _MOST_PAGES_AHEAD)
            with suppress(DocumentError, Abandoned):
                for later in range(number + 1, min(number + ahead, len(self.sizes)) + 1):
                    self._picture(later)
        return picture

    def thumbnail(self) -> bytes:
        return self._kept("thumbnail.jpg", lambda: self._file.thumbnail())

    def page(self, number: int) -> Page:
        """One page, as far as it can be read with what is installed."""
        if document := stored_document(self._attachment):
            return document.pages[number - 1]
        for name in (f"text-{number}.json", f"ocr-{number}.json"):
            if kept := get_derived(self._attachment, name):
                return Page.from_json(load(kept.decode()))
        page, needs_ocr = self._file.own_text(number)
        if needs_ocr:
            return self._with_ocr(number) if extra.is_installed() else page
        put_derived(self._attachment, f"text-{number}.json", dump(page.to_json()).encode())
        return page

    def read(self) -> Document:
        """All pages. It also makes the pictures that a review task begins with."""
        if document := stored_document(self._attachment):
            return document
        put_derived(self._attachment, _SIZES, dump(self._file.sizes).encode())
        try:
            self.picture(1), self.thumbnail()
        except DocumentError as error:
            if error.cause != "pixels":  # A PDF's own text can be read without its oversized image.
                raise
        document = self._file.read(self._with_ocr)
        put_derived(self._attachment, _DOCUMENT, dump(document.to_json()).encode())
        return document

    @cached_property
    def _file(self) -> DocumentFile:
        path = self._path or self.enter_context(local_file(self._attachment))
        return DocumentFile(path, self._attachment.name, self._caller, self._pool)

    def _picture(self, number: int) -> bytes:
        return self._kept(f"page-{number}.jpg", lambda: self._file.picture(number))

    def _with_ocr(self, number: int) -> Page:
        """Each page is kept by itself, so that an attempt goes on where the last one was stopped."""
        kept = self._kept(f"ocr-{number}.json", lambda: dump(self._file.with_ocr(number).to_json()).encode())
        return Page.from_json(load(kept.decode()))

    def _kept(self, name: str, make: Callable[[], bytes]) -> bytes:
        if (data := get_derived(self._attachment, name)) is None:
            put_derived(self._attachment, name, data := make())
        return data


def stored_document(attachment: Attachment) -> Document | None:
    """The attachment's text, if it has been read before."""
    data = get_derived(attachment, _DOCUMENT)
    return None if data is None else Document.from_json(load(data.decode()))


def release_connection() -> None:
    """Lets other threads use this one's database connection while it waits for a page."""
    if not connection.in_atomic_block:
        connection.close()


def read_before(id: str) -> Document | None:
    attachment = Attachment.objects.filter(id=id).first()
    return None if attachment is None else stored_document(attachment)


def read_opened(opened: OpenAttachment, caller: Caller) -> Document:
    attachment, caller = Attachment.objects.get(id=opened.id), replace(caller, before_wait=release_connection)
    with StoredDocument(attachment, caller, path=opened.path) as document:
        return document.read()

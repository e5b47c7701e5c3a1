"""Why a file cannot be read as a document."""

from engine.core.errors import ToolError
from engine.documents.limits import describe

_SENTENCES = {
    "type": "is not a PDF or an image of a supported kind (JPEG, PNG, TIFF, WebP, AVIF, GIF or BMP)."
    " Save it as one of those, and attach it again",
    "no bytes": "is empty",
    "damaged": "is damaged or cut short",
    "encrypted": "is encrypted. Remove its password, and attach it again",
    "pages": "has more pages than {limit}",
    "pixels": "has an image of {detail} pixels, over {limit}",
    "empty": "has no text that can be read, even by OCR",
    "memory": "needs more bytes of memory than {limit}",
    "time": "has a page that takes more seconds to read than {detail}",
    "text": "has more bytes of text and boxes than {limit}",
    "crash": "stopped the process that read it ({detail}). It is damaged, or needs more bytes than {limit}",
    "failed": "could not be read: {detail}",
}
_SETTINGS = {
    "pages": "TOOLSNODE_MAX_DOCUMENT_PAGES",
    "pixels": "TOOLSNODE_MAX_IMAGE_PIXELS",
    "memory": "TOOLSNODE_DOCUMENT_MEMORY_BYTES",
    "crash": "TOOLSNODE_DOCUMENT_MEMORY_BYTES",
    "text": "TOOLSNODE_MAX_DOCUMENT_TEXT_BYTES",
}
_MAY_PASS = ("time", "crash", "failed")  # The machine can be the cause, so another attempt may succeed.


class DocumentError(ToolError):
    """The file is not a document that can be read. The text names the file and the cause."""

    def __init__(self, name: str, cause: str, detail: str = "") -> None:
        limit = describe(_SETTINGS[cause]) if cause in _SETTINGS else ""
        sentence = _SENTENCES[cause].format(detail=detail, limit=limit)
        super().__init__(f"The file '{name}' {sentence}.", None if cause in _MAY_PASS else False)
        self.cause = cause


class Abandoned(ToolError):
    """The caller stopped waiting for a reading process."""

    def __init__(self) -> None:
        super().__init__("The processes that read documents are busy. Try again shortly.", retryable=True)

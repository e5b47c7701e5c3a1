"""Reading PDFs and images: their pages as pictures, and their lines of text with boxes."""

from engine.documents.errors import DocumentError
from engine.documents.extra import check_extra, missing_extra
from engine.documents.files import read_file
from engine.documents.lines import Document, Line, Page
from engine.documents.reading import document_of, read_in_step

__all__ = [
    "Document",
    "DocumentError",
    "Line",
    "Page",
    "check_extra",
    "document_of",
    "missing_extra",
    "read_file",
    "read_in_step",
]

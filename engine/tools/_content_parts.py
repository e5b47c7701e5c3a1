"""The types of file that a chat request can hold, and the content part for each."""

from engine.core.attachments import OpenAttachment
from engine.core.values import JsonObject
from engine.tools._attachments import refused_input

PDF, TEXT = "application/pdf", "text/plain"
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_AUDIO_FORMATS = {"audio/x-wav": "wav", "audio/mpeg": "mp3"}
_DROPS_PDF_AND_AUDIO = "api.anthropic.com"
"""Its chat API takes neither, and ignores what it does not take. With no error, only the host tells."""


def check_sendable(file: OpenAttachment, host: str) -> None:
    if file.type in (TEXT, *_IMAGES):
        return
    if file.type not in (PDF, *_AUDIO_FORMATS):
        why = (
            f"'{file.name}' is {file.type}. A model takes PNG, JPEG, GIF, WebP, PDF, WAV, MP3 and UTF-8 text."
        )
        raise refused_input("attachments", why)
    if host == _DROPS_PDF_AND_AUDIO:
        why = f"{host} ignores PDFs and audio in this API, so its model would answer without '{file.name}'."
        raise refused_input("attachments", why)


def part_for(file: OpenAttachment, data: str, pdf_part: str) -> JsonObject:
    """`data` stands for the file's base64, and `pdf_part` is the type of part in which a PDF goes."""
    url = f"data:{file.type};base64,{data}"
    if file.type in _AUDIO_FORMATS:
        return {"type": "input_audio", "input_audio": {"data": data, "format": _AUDIO_FORMATS[file.type]}}
    if file.type != PDF or pdf_part == "image_url":
        return {"type": "image_url", "image_url": {"url": url}}
    if pdf_part == "document_url":
        return {"type": "document_url", "document_url": url, "document_name": file.name}
    return {"type": "file", "file": {"filename": file.name, "file_data": url}}

"""An image as a document. Only a TIFF has more than one page."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from .layout import Span
from .sources import Refused, Size, check_pixels, picture_size

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "AVIF")
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\x00", b"MM\x00*", b"GIF8")
_ON_ITS_SIDE = (5, 6, 7, 8)  # Values of the EXIF orientation.

Image.MAX_IMAGE_PIXELS = None  # `check_pixels` applies the site's own limit.


class ImageSource:
    def __init__(self, path: Path, max_pixels: int) -> None:
        self._max_pixels = max_pixels
        with path.open("rb") as file:
            head = file.read(4)
        if not head:
            raise Refused("no bytes")
        with _decoding(strict=head.startswith((b"II", b"MM"))):
            try:
                self._image = Image.open(path, formats=_FORMATS)
            except UnidentifiedImageError:
                raise Refused("damaged" if head.startswith(_SIGNATURES) else "type") from None

    def count(self, most: int) -> int:
        if self._image.format != "TIFF":
            return 1
        with _decoding(strict=True):
            for index in range(1, most + 1):
                try:
                    self._image.seek(index)
                except EOFError:
                    return index
        return most + 1

    def size(self, index: int) -> Size:
        image = self._image
        with _decoding():
            image.seek(index)
            check_pixels(image.size, self._max_pixels)
            width, height = image.size
            if image.format == "TIFF":  # Pillow has already turned its size.
                across, down = map(float, image.info.get("dpi", (1, 1)))
                is_fax = across > 0 and down > 0 and 1.5 < across / down < 2.5  # Its pixels are not square.
                return width, round(height * across / down) if is_fax else height
            turned = image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE
        return (height, width) if turned else (width, height)

    def picture(self, index: int, longest_side: int) -> Image.Image:
        size, image = picture_size(self.size(index), longest_side, 1), self._image
        with _decoding():
            image.draft(None, (max(size), max(size)))  # A JPEG is decoded at a fraction of its size.
            ImageOps.exif_transpose(image, in_place=True)
            return _on_white(image).resize(size, Image.Resampling.LANCZOS, reducing_gap=3).convert("RGB")

    def own_text(self, index: int) -> tuple[list[Span], bool]:
        return [], True

    def close(self) -> None:
        self._image.close()


@contextmanager
def _decoding(*, strict: bool = False) -> Iterator[None]:
    """Where a TIFF's list of pages breaks off, Pillow only warns. `strict` makes that a refusal."""
    with warnings.catch_warnings():
        if strict:
            warnings.filterwarnings("error", "(Possibly c|C)orrupt EXIF|Truncated File Read")
        try:
            yield
        except (OSError, SyntaxError, ValueError, TypeError, EOFError, struct.error, UserWarning):
            raise Refused("damaged") from None


def _on_white(image: Image.Image) -> Image.Image:
    """The image with 8 bits to a channel, and without transparency."""
    if image.mode.startswith(("I", "F")):
        # Converting would clip all values over 255 to white. Scanners often use only 10 or 12 of the bits.
        image = image.convert("F")
        brightest = image.getextrema()[1]
        assert not isinstance(brightest, tuple)
        factor = 255 / (brightest or 1)
        return image.point(lambda value: value * factor).convert("L")
    if image.has_transparency_data:
        page, image = Image.new("RGB", image.size, "white"), image.convert("RGBA")
        page.paste(image, mask=image)
        return page
    return image if image.mode in ("L", "RGB") else image.convert("L" if image.mode == "1" else "RGB")

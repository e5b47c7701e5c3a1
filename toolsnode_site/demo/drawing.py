"""Turns placed texts into a one-page PDF, and such a PDF into what looks like a photo of it."""

import io
import random
from dataclasses import dataclass, field
from typing import Literal

Font = Literal["Courier", "Courier-Bold", "Helvetica", "Helvetica-Bold", "Times-Roman", "Times-Bold"]
_MARGIN = 22


@dataclass
class Sheet:
    """A page that grows downwards. Lengths are in points. Its PDF has the same bytes every time."""

    width: int
    font: Font
    bold: Font
    _y: float = _MARGIN
    _operators: list[str] = field(default_factory=list)

    def line(
        self, text: str, amount: str = "", *, size: int = 10, bold: bool = False, centre: bool = False
    ) -> None:
        """`amount` is set flush right. Only a line in Courier can be centred."""
        self._y += size * 1.55
        font = self.bold if bold else self.font
        left = (self.width - _length(text, font) * size) / 2 if centre else _MARGIN
        for each, x in ((text, left), (amount, self.width - _MARGIN - _length(amount, font) * size)):
            if each:
                written = each.encode("cp1252").hex()
                self._operators.append(f"BT /{font} {size} Tf {x:.1f} {-self._y:.1f} Td <{written}> Tj ET")

    def rule(self, *, dashed: bool = False) -> None:
        self._y += 11
        ends = f"{_MARGIN} {-self._y:.1f} m {self.width - _MARGIN} {-self._y:.1f} l"
        self._operators.append(f"0.5 G 0.6 w [{'3 2' if dashed else ''}] 0 d {ends} S")
        self._y += 3

    def pdf(self) -> bytes:
        height = round(self._y + _MARGIN + 8)
        content = "\n".join([f"1 0 0 1 0 {height} cm", *self._operators])
        fonts = " ".join(
            f"/{name} << /Type /Font /Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding >>"
            for name in (self.font, self.bold)
        )
        objects = [
            "<< /Type /Catalog /Pages 2 0 R >>",
            f"<< /Type /Pages /Kids [3 0 R] /Count 1 /MediaBox [0 0 {self.width} {height}] >>",
            f"<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font << {fonts} >> >> >>",
            f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        ]
        text, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
        for number, body in enumerate(objects, 1):
            table += f"{len(text):010} 00000 n \n"
            text += f"{number} 0 obj\n{body}\nendobj\n"
        return f"{text}{table}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n".encode()


def photo_of(pdf: bytes, chance: random.Random) -> bytes:
    """A JPEG of the page, lying a little askew on a table, in uneven light."""
    import pypdfium2
    from PIL import Image, ImageChops, ImageFilter, ImageOps

    with pypdfium2.PdfDocument(pdf) as document:
        page = document[0].render(scale=2.4).to_pil().convert("L")
    paper = ImageOps.colorize(page, "#2c2a30", "#f7f3e8").convert("RGBA")
    paper = paper.rotate(chance.choice([-1, 1]) * chance.uniform(1, 2), Image.Resampling.BICUBIC, expand=True)
    size = (paper.width + 140, paper.height + 140)
    grain = Image.frombytes("L", (160, 5), chance.randbytes(800)).resize(size, Image.Resampling.BICUBIC)
    photo = ImageOps.colorize(grain, "#73543a", "#8d6b4a")
    shadow = ImageOps.expand(paper.getchannel("A"), 70).filter(ImageFilter.GaussianBlur(12))
    photo.paste("#33241a", (4, 8), shadow)
    photo.paste(paper, (70, 70), paper)
    light = ImageOps.colorize(Image.linear_gradient("L").resize(size), "#ffffff", "#cfcbc6")
    ImageChops.multiply(photo, light).filter(ImageFilter.GaussianBlur(0.6)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def _length(text: str, font: Font) -> float:
    """In ems. It is exact for Courier, and for amounts in the other fonts."""
    if font.startswith("Courier"):
        return 0.6 * len(text)
    return (0.5 if font.startswith("Times") else 0.556) * (len(text) - text.count(".") / 2)

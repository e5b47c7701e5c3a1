"""Draws receipts and PDFs for tests. Each function that makes a file returns its bytes.

    receipt(total="12.50")                  a PNG that needs OCR, which takes a second or two
    receipt_pdf(total="12.50")              the same with its own text, which is read in milliseconds
    text_pdf(["Page one"], ["Page two"])    a page for each list of rows
    scanned_pdf(picture(["Hello"]))         a page for each image
    receipt_fields(7)                       the company, date, address and total of a numbered receipt

A row is a text, or a pair of texts for a left and a right column.
"""

import io
import random
import zlib

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 420, 595
LEFT, RIGHT_COLUMN, TOP, ROW, LETTERS = 40, 300, 60, 28, 14


def receipt_fields(number):
    chance = random.Random(number)
    kind = chance.choice(["BAKERY", "HARDWARE", "BOOKS", "GROCERY", "GARAGE"])
    return {
        "company": f"{chance.choice(['NORTH', 'HARBOUR', 'MAPLE', 'CENTRAL', 'RIVER'])} {kind} LTD",
        "date": f"{chance.randint(1, 28):02}/{chance.randint(1, 12):02}/2025",
        "address": f"{chance.randint(1, 99)} {chance.choice(['Mill', 'Station', 'Market'])} Road, Easton",
        "total": f"{chance.randint(500, 9000) / 100:.2f}",
    }


def receipt_rows(
    company="MAPLE BAKERY LTD", date="14/03/2025", address="12 Mill Road, Easton", total="12.50"
):
    amount = float(total)
    items = [("Goods", f"{amount - 2:.2f}"), ("Delivery", "2.00")]
    paid = [("Cash", f"{amount + 7:.2f}"), ("Change", "7.00")]
    return [company, address, ("Date", date), *items, ("TOTAL", str(total)), *paid, "Thank you"]


def receipt(format="PNG", **fields):
    return encoded(picture(receipt_rows(**fields)), format)


def receipt_pdf(**fields):
    return text_pdf(receipt_rows(**fields))


def placed(rows):
    """Each text with the left end of its baseline, in points from the page's top left corner."""
    for index, row in enumerate(rows):
        for x, text in zip((LEFT, RIGHT_COLUMN), [row] if isinstance(row, str) else row, strict=False):
            yield text, x, TOP + index * ROW


def picture(rows, scale=1.5):
    """The rows as a Pillow image, laid out as `text_pdf` does."""
    image = Image.new("RGB", (round(WIDTH * scale), round(HEIGHT * scale)), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(LETTERS * scale)
    for text, x, y in placed(rows):
        draw.text((x * scale, y * scale), text, fill="black", font=font, anchor="ls")
    return image


def encoded(image, format="PNG", **options):
    image.copy().save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def text_pdf(*pages):
    return pdf(*({"content": written(placed(rows))} for rows in pages))


def scanned_pdf(*images, stamp=None):
    """`stamp` is a text of the PDF's own, at the foot of each page."""
    content = written([(stamp, LEFT, HEIGHT - 20)]) if stamp else ""
    return pdf(*({"image": image, "content": content} for image in images))


def written(texts, size=LETTERS):
    """The PDF operators that write each (text, x, y), with y measured downwards."""
    return "\n".join(
        f"BT /F {size} Tf {x} {HEIGHT - y} Td <{text.encode('cp1252').hex()}> Tj ET" for text, x, y in texts
    )


def pdf(*pages, **options):
    return pdf_of(pages, **options)


def pdf_of(pages, catalog="", trailer=""):
    """Each page is a dict that may have `content` (operators), an `image` to fill it, and more `entries`."""
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
    objects, kids = [f"<< /Type /Catalog /Pages 2 0 R {catalog} >>", "", font], []

    def add(entries, stream=None):
        tail = "" if stream is None else f"\nstream\n{stream.decode('latin-1')}\nendstream"
        length = "" if stream is None else f"/Length {len(stream)}"
        objects.append(f"<< {entries} {length} >>{tail}")
        return f"{len(objects)} 0 R"

    for page in pages:
        content, resources = page.get("content", ""), "/Font << /F 3 0 R >>"
        if image := page.get("image"):
            entries = f"/Subtype /Image /Width {image.width} /Height {image.height} /BitsPerComponent 8"
            scan = add(
                f"{entries} /ColorSpace /DeviceGray /Filter /DCTDecode", encoded(image.convert("L"), "JPEG")
            )
            resources += f" /XObject << /Scan {scan} >>"
            content = f"q {WIDTH} 0 0 {HEIGHT} 0 0 cm /Scan Do Q\n{content}"
        stream = add("/Filter /FlateDecode", zlib.compress(content.encode()))
        entries = f"/Contents {stream} /Resources << {resources} >> {page.get('entries', '')}"
        kids.append(add(f"/Type /Page /Parent 2 0 R {entries}"))
    objects[1] = (
        f"<< /Type /Pages /Kids [{' '.join(kids)}] /Count {len(kids)} /MediaBox [0 0 {WIDTH} {HEIGHT}] >>"
    )

    file, table = io.BytesIO(), "0000000000 65535 f \n"
    file.write(b"%PDF-1.7\n")
    for number, body in enumerate(objects, 1):
        table += f"{file.tell():010} 00000 n \n"
        file.write(f"{number} 0 obj\n{body}\nendobj\n".encode("latin-1"))
    count = len(objects) + 1
    end = f"trailer\n<< /Size {count} /Root 1 0 R {trailer} >>\nstartxref\n{file.tell()}\n%%EOF\n"
    return file.getvalue() + f"xref\n0 {count}\n{table}{end}".encode()


def encrypted_pdf():
    """A PDF that the empty password does not open."""
    lock = f"/Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}>"
    return pdf({}, trailer=f"/Encrypt << {lock} >> /ID [<{'01' * 16}> <{'01' * 16}>]")

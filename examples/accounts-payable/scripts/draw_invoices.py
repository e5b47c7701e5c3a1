"""Draws invoices of made-up companies: `draw_invoices.py FOLDER`.

FOLDER/examples.csv lists those in FOLDER/examples/, to learn from. Those in FOLDER/inbox/ are to be paid.
"""

import csv
import random
import sys
from pathlib import Path

SUPPLIERS = ["Quillmoor Paper Ltd", "Brindlewick Tools Ltd", "Tarnhollow Freight Ltd", "Ossary Lighting Ltd"]
GOODS = ["Printer paper", "Shelving", "Pallet delivery", "Desk lamps", "Packing tape"]


def write_pdf(path: Path, rows: list[tuple[str, str]]) -> None:
    """Writes one page with two columns of text, which must be ASCII without brackets or backslashes."""
    text = "\n".join(
        f"BT /F1 12 Tf {left} {780 - 28 * row} Td ({cell}) Tj ET"
        for row, cells in enumerate(rows)
        for left, cell in zip((60, 400), cells, strict=True)
    )
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    pdf, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(pdf):010} 00000 n \n"
        pdf += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(objects) + 1
    pdf += f"xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(pdf)}\n%%EOF\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pdf.encode("ascii"))


def draw_invoice(path: Path, supplier: str, number: str, items: dict[str, int], note: str = "") -> str:
    """Returns the total, as it is printed."""
    net = sum(items.values())
    total = f"{net * 1.2:.2f}"
    rows = [(supplier, "INVOICE"), ("Invoice number", number), ("", "")]
    rows += [(name, f"{price:.2f}") for name, price in items.items()]
    rows += [("", ""), ("Net", f"{net:.2f}"), ("Tax", f"{net * 0.2:.2f}"), ("Total", total), (note, "")]
    write_pdf(path, rows)
    return total


def main(folder: Path) -> None:
    chance = random.Random(1)
    table = [("document", "supplier", "number", "total")]
    for index in range(24):
        document, supplier = f"examples/{index:02}.pdf", SUPPLIERS[index % len(SUPPLIERS)]
        number = f"INV-{chance.randint(1000, 8999)}"
        items = {name: chance.randint(20, 1500) for name in chance.sample(GOODS, chance.randint(1, 3))}
        table.append((document, supplier, number, draw_invoice(folder / document, supplier, number, items)))
    with (folder / "examples.csv").open("w", newline="") as file:
        csv.writer(file).writerows(table)

    inbox = folder / "inbox"
    draw_invoice(inbox / "small.pdf", SUPPLIERS[0], "INV-9001", {"Printer paper": 80, "Packing tape": 20})
    # No example has a deposit, so the model reads the total of 4800, which the clerk has to correct.
    deposit = "Less your deposit of 600.00, please pay 4200.00"
    draw_invoice(
        inbox / "large.pdf", SUPPLIERS[1], "INV-9002", {"Shelving": 3500, "Pallet delivery": 500}, deposit
    )
    draw_invoice(
        inbox / "unordered.pdf", SUPPLIERS[3], "INV-9003", {"Desk lamps": 7000, "Pallet delivery": 500}
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

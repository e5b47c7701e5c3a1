"""The demo's flow on documents: its example set, its first runs, and more receipts for a visitor to drop."""

import logging
import random
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.db import connection

from engine.attachments import upload
from engine.classifier import import_documents
from engine.core.values import JsonObject
from engine.documents import missing_extra
from engine.models import ExampleSet, StartedFile
from engine.uploads.documents import receive_documents
from engine.uploads.jobs import start_if_faultless
from toolsnode_site.demo.drawing import Sheet, photo_of
from toolsnode_site.demo.flows import foreign_flows, publish_sample
from toolsnode_site.demo.receipt_layouts import Purchase, card_slip, invoice, order_note, till_roll
from toolsnode_site.models import User

logger = logging.getLogger(__name__)

FLOW, EXAMPLE_SET, FOLDER = "receipts", "demo-receipts", "sample-receipts"
EXAMPLES = 24
Layout = Callable[[Purchase], Sheet]

_LEARNED: list[Layout] = [till_roll, invoice, card_slip]
"""No example is an order note, so the model has doubts about those."""
_STARTED: dict[str, Layout] = {
    "order-note.pdf": order_note,
    "order-note-photo.jpg": order_note,
    "till-roll.pdf": till_roll,
    "invoice.pdf": invoice,
    "card-slip.pdf": card_slip,
}
_TO_DROP: dict[str, Layout] = {
    "new-invoice.pdf": invoice,
    "new-order-note.pdf": order_note,
    "new-till-roll-photo.jpg": till_roll,
}


class Receipts(threading.Thread):
    """Sets the flow up in the background, so that the demo need not wait for its training."""

    def __init__(self, user: User) -> None:
        super().__init__(name="demo-receipts", daemon=True)
        self._user = user
        self.folder: Path = settings.TOOLSNODE_HOME / FOLDER
        self._is_stopped = False
        self.obstacle = ""
        """Why there will be no such flow, in one line."""
        if missing_extra():
            self.obstacle = "For a flow that reads receipts, run in the checkout: pip install '.[documents]'"
        elif foreign_flows([FLOW]):
            self.obstacle = f"The flow '{FLOW}' is not the demo's own, so it is left alone."

    def stop(self) -> None:
        self._is_stopped = True

    def run(self) -> None:
        """Each part is done once, so the next demo finishes what a stopped one began."""
        if self.obstacle:
            return
        try:
            if not ExampleSet.objects.filter(name=EXAMPLE_SET).exists():
                _import_examples()
            publish_sample(FLOW)
            self.folder.mkdir(exist_ok=True)
            for name, layout in _TO_DROP.items():
                if not (path := self.folder / name).exists():
                    path.write_bytes(_receipt(name, layout)[0])
            if not StartedFile.objects.filter(flow__name=FLOW).exists():
                _start_batch(self._user)
        except Exception:
            if not self._is_stopped:  # Ctrl-C also ends the processes that read and train.
                logger.exception("The demo could not set up its receipts.")
        finally:
            connection.close()


def _import_examples() -> None:
    """They are PDFs with their own text, which are read without OCR."""
    with TemporaryDirectory() as folder:
        rows = []
        for number in range(EXAMPLES):
            path = Path(folder, f"example-{number + 1:02}.pdf")
            content, values = _receipt(path.name, _LEARNED[number % len(_LEARNED)])
            path.write_bytes(content)
            rows.append((path, values))
        import_documents(EXAMPLE_SET, rows)


def _start_batch(user: User) -> None:
    files = [upload(user, _receipt(name, layout)[0], name) for name, layout in _STARTED.items()]
    batch = receive_documents(FLOW, "document", files, {}, user=user, name="Sample receipts")
    start_if_faultless(batch.id, user=user)


def _receipt(name: str, layout: Layout) -> tuple[bytes, JsonObject]:
    """The file and its fields. The same name always gives the same purchase."""
    chance = random.Random(name)
    purchase = Purchase.made_up(chance)
    pdf = layout(purchase).pdf()
    values = {"shop": purchase.shop, "date": purchase.day.isoformat(), "total": f"{purchase.total:.2f}"}
    return photo_of(pdf, chance) if name.endswith(".jpg") else pdf, values

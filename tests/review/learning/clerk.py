import csv

from engine.attachments import store
from engine.runner import execute_batch
from tests.support.documents import receipt_fields, receipt_pdf

SCHEMA = {
    "type": "object",
    "properties": {
        "company": {"type": "string"},
        "date": {"type": "string", "format": "date"},
        "total": {"type": "number"},
    },
    "required": ["total"],
}


def flow(config=None, review=None, **node):
    config = {"examples": "receipts", "schema": SCHEMA, **(config or {})}
    node |= {"tool": "extract", "config": {key: value for key, value in config.items() if value is not None}}
    review = {"review": {"below": 1} | (review or {})} if review is not False else {}
    return {"name": "expenses", "nodes": {"read": node | review}}


def examples_in(folder, count=8):
    """Writes receipts and the table that labels them, whose path it returns."""
    (folder / "scans").mkdir(exist_ok=True)
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["document", "company", "date", "address", "total"])
        table.writeheader()
        for number in range(count):
            (folder / f"scans/{number}.pdf").write_bytes(receipt_pdf(**receipt_fields(number)))
            table.writerow({"document": f"scans/{number}.pdf", **receipt_fields(number)})
    return folder / "labels.csv"


class Clerk:
    """An admin and the runner, in this process."""

    def __init__(self, api, user):
        self.api, self.user = api, user

    def send(self, data):
        """Runs a document as far as it goes without a person."""
        reference = store(data, "receipt.pdf", uploaded_by_id=self.user.pk).reference
        run = self.api.start("expenses", {"document": reference})
        execute_batch()
        return self.api.run(run)

    def answer(self, run, **output):
        """Edits the run's task, or accepts it if no output is given. Returns the step's output."""
        [task] = self.api.tasks(run)
        self.api.decide(task, *(["edit"] if output else ["accept"]), **({"output": output} if output else {}))
        execute_batch()
        return self.api.run(run)["output"]["read"]

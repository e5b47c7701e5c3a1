from datetime import timedelta

from django.utils import timezone

from engine.actors import SYSTEM
from engine.classifier import import_documents
from engine.models import Run
from engine.transitions.pruning import prune_runs
from review.learning.models import Replay
from review.learning.replaying import replay_queued
from review.learning.replays import start_replay
from review.learning.retraining import retrain_queued
from review.learning.training_labels import decided_documents
from review.models import Task, TaskAttachment
from review.quality.drift import watch_certificates
from review.quality.models import Certificate
from review.quality.nodes import find_node
from review.quality.sampling import take_sample
from tests.review.learning.clerk import examples_in, flow
from tests.support.documents import receipt_fields, receipt_pdf, text_pdf
from tests.support.waiting import until

PAGE = "/quality/expenses/read/"
TOTAL = {"schema": {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}}


def bill(number):
    """A layout unlike the examples', in which the line labelled TOTAL is not what is owed."""
    rows = [("TOTAL", f"{number + 90}.00"), ("Deposit", "70.00"), ("Balance owing", f"{number + 20}.00")]
    return text_pdf(["CITY HIRE", *rows, "Please pay within a month"])


def prune():
    prune_runs(timezone.now() + timedelta(days=1))
    assert not Run.objects.exists()


def sample(model=None):
    return take_sample(Task.objects.first().flow_id, "read", find_node("expenses", "read"), model=model)


def test_corrections_retrain_audits_certify_and_replay_tries_after_pruning(
    clerk, receipts, admin_page, monkeypatch
):
    clerk.api.publish(flow(TOTAL))
    for number in range(6):
        clerk.answer(clerk.send(bill(number)), total=number + 20)
    clerk.api.publish(flow(TOTAL, {"audit": 1}))
    for number in range(5, 13):
        clerk.answer(clerk.send(bill(number)), total=number + 20)
    prune()
    monkeypatch.setattr("engine.documents.files.DocumentFile.read", None)  # Nothing is read a second time.

    admin_page.post(f"{PAGE}retrain/")
    retrain_queued()
    assert "13 documents, 5 of them from decisions" in admin_page.get(PAGE).text
    assert [[draw.agreed for draw in sample(model).draws] for model in (1, 2)] == [[False] * 8, [True] * 8]
    admin_page.post(f"{PAGE}check/", {"percent": 50, "model": 2})
    admin_page.post(f"{PAGE}publish/{Certificate.objects.get().pk}/")
    assert find_node("expenses", "read").use.config["model"] == 2
    assert "Certified" in admin_page.get("/quality/").text

    TaskAttachment.objects.filter(task=Task.objects.order_by("id").first()).delete()
    start_replay("expenses", "read", user=SYSTEM)
    replay_queued()
    *others, unheld = Replay.objects.get().results
    assert [each["verdict"] for each in others] == ["mended"] * 13
    assert "holds no attachment" in unheld["now"]
    assert len(decided_documents("receipts", 100)) == 4

    monkeypatch.undo()
    for _ in range(14):
        clerk.answer(clerk.send(bill(9)), total=1)
    watch_certificates()
    assert not Certificate.objects.get().stands


def test_only_the_schemas_fields_make_an_answer_wrong(clerk, receipts):
    clerk.api.publish(flow(review={"audit": 1}, output_schema={"type": "object"}))
    run = clerk.send(receipt_pdf())
    clerk.answer(
        run, **run["steps"]["read"]["proposal"] | {"sources": {"total": {"page": 1, "box": [0] * 4}}}
    )
    clerk.answer(clerk.send(receipt_pdf()), **run["steps"]["read"]["proposal"] | {"total": 1})
    assert [draw.agreed for draw in sample().draws] == [True, False]


def test_a_step_that_one_model_could_not_finish_counts_for_a_model_that_can(clerk, receipts):
    clerk.api.publish(flow(TOTAL, {"audit": 1}))
    scans = [receipts.parent / f"scans/{n}.pdf" for n in range(3)]
    import_documents(
        "receipts", [(scan, {"company": receipt_fields(n)["company"]}) for n, scan in enumerate(scans)]
    )
    clerk.answer(clerk.send(receipt_pdf()), total=1)
    clerk.answer(clerk.send(scans[0].read_bytes()), total=1)
    assert [draw.confidence for draw in sample().draws] == [None, None]
    [draw] = sample(1).draws
    assert draw.confidence > 0 and draw.agreed is False


def test_a_decision_says_nothing_of_a_field_that_its_step_did_not_look_for(clerk, receipts):
    clerk.api.publish(flow(TOTAL))
    clerk.answer(clerk.send(bill(1)), total=21)
    clerk.api.publish(flow())
    clerk.answer(clerk.send(bill(2)), total=22)
    decided = [values for _, values in decided_documents("receipts", 10)]
    assert decided == [{"company": None, "date": None, "total": 22}, {"total": 21}]


def test_real_workers_extract_and_retrain(deploy):
    site = deploy("cluster")
    site.cli("examples", "import", "receipts", examples_in(site.folder))
    api = site.api()
    api.publish(flow(TOTAL))

    def proposed(number):
        reference = api.post("/attachments", files={"file": ("bill.pdf", bill(number))}).json()
        return api.wait(api.start("expenses", {"document": reference}))

    for number in range(5):
        [task] = api.tasks(proposed(number))
        api.decide(task, "edit", output={"total": number + 20})
    api.post("/examples/receipts/retrain")
    until(lambda: api.get("/examples/receipts").json()["retraining"]["status"] == "succeeded", timeout=120)
    assert proposed(9)["steps"]["read"]["proposal"].get("total") != 29
    api.post("/examples/receipts/promote", json={"model": 2})
    assert proposed(9)["steps"]["read"]["proposal"].items() >= {"total": 29, "model": "receipts@2"}.items()

import pytest

from engine.documents import missing_extra
from engine.models import ExampleSet
from tests.support.waiting import until
from toolsnode_site.demo import receipts


@pytest.mark.skipif(bool(missing_extra()), reason="It needs the extra `documents`.")
def test_familiar_receipts_pass_and_others_wait_with_a_doubtful_field(deploy):
    site = deploy(start=False, env={"TOOLSNODE_TOOLS": None})
    assert "sample-receipts" in site.start_server("demo").output
    api = site.api("admin")
    listed = until(lambda: api.get("/runs?flow=receipts").json().get("items"), timeout=120)
    runs = {run["input"]["document"]["name"]: run for run in map(api.wait, listed)}
    assert {name: run["status"] for name, run in runs.items()} == {
        **dict.fromkeys(["till-roll.pdf", "invoice.pdf", "card-slip.pdf"], "succeeded"),
        **dict.fromkeys(["order-note.pdf", "order-note-photo.jpg"], "waiting"),
    }
    assert runs["invoice.pdf"]["output"] == {
        "shop": "Tidepool Hardware",
        "date": "2025-11-02",
        "total": 43.38,
    }
    for task in api.tasks(queue="receipts"):
        scores = task["output"]["confidence_by_field"]
        assert 0 < scores["total"] < 0.8 < scores["shop"]
        assert "total" in task["output"]["sources"]


def test_without_the_extra_it_says_what_to_install(transactional_db, users, monkeypatch):
    monkeypatch.setattr(receipts, "missing_extra", lambda: ["Missing."])
    (set_up := receipts.Receipts(users["operator"])).run()
    assert "pip install" in set_up.obstacle and not ExampleSet.objects.exists()

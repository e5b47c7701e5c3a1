from tests.review.learning.team import ROWS, flow
from tests.support.waiting import until


def test_a_retraining_survives_the_death_of_its_worker(deploy):
    site = deploy("cluster", env={"TOOLSNODE_LEASE_SECONDS": 3})
    (site.folder / "rows.csv").write_text("text,label\n" + "".join(f"{t},{label}\n" for t, label in ROWS))
    site.cli("examples", "import", "help", "rows.csv")
    api = site.api()
    [task] = api.tasks(api.wait(api.start(api.publish(flow()), {"text": "Send the cash back"})))
    api.decide(task, "edit", output={"label": "refund"})

    def status():
        return api.get("/examples/help").json()["retraining"]["status"]

    assert api.patch("/examples/help", json={"retrain_hours": 6}).json()["retrain_hours"] == 6
    assert api.patch("/examples/help", json={"retrain_hours": 0}).status_code == 422
    assert site.api("operator").patch("/examples/help", json={}).status_code == 403
    api.post("/examples/help/retrain")
    until(lambda: status() == "running")
    site.runner.kill()
    assert status() == "running"
    site.start_worker()
    until(lambda: status() == "succeeded", timeout=120)
    assert [each["decisions"] for each in api.get("/examples/help").json()["models"]] == [0, 1]

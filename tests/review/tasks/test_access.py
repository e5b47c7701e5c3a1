import pytest

from review.models import Queue, Task
from tests.support.admin_forms import save_form

DECIDES = {"admin": 200, "operator": 200, "reviewer": 200, "viewer": 403, "outsider": 404, None: 401}
BODIES = {"accept": {}, "edit": {"output": {"label": "spam"}}, "retry": {}, "reject": {}}


@pytest.mark.parametrize("action", BODIES)
def test_each_action_as_each_role(pause, api_as, action):
    for name, status in DECIDES.items():
        task = pause()
        reply = api_as(name).post(f"/tasks/{task['id']}/decision", json={"action": action, **BODIES[action]})
        assert (name, reply.status_code) == (name, status)
        assert Task.objects.get(id=task["id"]).is_open == (status != 200)


@pytest.mark.parametrize("name", ["admin", "operator", "reviewer", "viewer", "outsider"])
def test_who_reads_a_task_and_its_run(pause, api_as, sign_in, name):
    task, api, pages = pause({"text": "a secret"}), api_as(name), sign_in(name)
    status = 404 if name == "outsider" else 200

    assert api.get(f"/tasks/{task['id']}").status_code == status
    assert api.get(f"/runs/{task['run']}").status_code == status
    assert pages.get(f"/inbox/{task['id']}/").status_code == status
    assert pages.get(f"/inbox/{task['id']}/json/").status_code == status
    assert (
        len(api.tasks()) == len(api.tasks(task["run"])) == len(api.tasks(queue="default")) == (status == 200)
    )
    assert ("a secret" in pages.get("/inbox/").text) == (status == 200)


@pytest.mark.parametrize(("name", "status"), [("viewer", 403), ("outsider", 404), (None, 302)])
def test_the_pages_refuse_every_action_of_one_who_may_not_decide(pause, sign_in, client, name, status):
    task = pause()
    pages = sign_in(name) if name else client
    for route in ("claim", "release", "skip", "decision", "form/output", "changes/output"):
        for intent in ("answer", "retry", "reject"):
            moves_on = (name, route) == ("outsider", "skip")  # To their own next task, whatever the id.
            response = pages.post(f"/inbox/{task['id']}/{route}/", {"intent": intent})
            assert response.status_code == (302 if moves_on else status)
    pages.post("/inbox/next/")

    assert list(Task.objects.values_list("status", "claimed_by")) == [("open", None)]


def test_a_reviewer_with_a_queue_no_longer_works_the_default_one(pause, api_as):
    pause()
    theirs = pause(review={"queue": "elsewhere"})
    outsider = api_as("outsider")

    assert outsider.post("/tasks/next", json={"queue": "default"}).status_code == 403
    assert outsider.post("/tasks/next").json()["id"] == theirs["id"]
    assert api_as("viewer").post("/tasks/next").status_code == 403


def test_an_admin_sets_a_queues_members_and_guidelines(pause, sign_in, users):
    task = pause(review={"queue": "legal"})
    form = {"members": [users["reviewer"].pk], "guidelines": "Ask <counsel> first.", "undo_seconds": 0}
    form |= {"channels-TOTAL_FORMS": 0, "channels-INITIAL_FORMS": 0}
    assert sign_in("operator").post("/admin/review/queue/legal/change/", form).url.startswith("/admin/login")
    save_form(sign_in("admin"), "/admin/review/queue/legal/change/", form)

    assert "reviewer" in sign_in("admin").get("/admin/review/queue/").text
    assert sign_in("admin").post("/admin/review/queue/legal/delete/", {"post": "yes"}).status_code == 403
    assert Queue.objects.filter(name="legal").exists()
    assert "Ask &lt;counsel&gt; first." in sign_in("reviewer").get(f"/inbox/{task['id']}/").text

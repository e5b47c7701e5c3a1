"""Acting on a selection from the inbox, and what the pages then say of it."""

import json

from review.models import Decision, Queue, Task


def confirm(pages, action, *tasks, **fields):
    ids = " ".join(str(task["id"]) for task in tasks)
    return " ".join(pages.post("/inbox/bulk/", {"action": action, "confirmed": ids, **fields}).text.split())


def test_only_the_tasks_that_the_question_listed_are_decided(pause, sign_in):
    shown = pause({"amount": 7125}, review={"before": True})
    foreign, ticked_later = pause({"text": "SECRET"}, review={"queue": "elsewhere"}), pause()
    pages = sign_in("reviewer")

    assert pages.post("/inbox/bulk/", {"action": "accept", "task": shown["id"]}).status_code == 422
    asked = pages.post("/inbox/bulk/", {"ask": "accept", "task": [shown["id"], foreign["id"]]}).text
    assert "7125" in asked and "SECRET" not in asked
    assert not Decision.objects.exists()

    assert "Accepted: 1." in confirm(pages, "accept", shown, task=ticked_later["id"])
    assert list(Decision.objects.values_list("task", flat=True)) == [shown["id"]]
    again = pages.post("/inbox/bulk/", {"ask": "accept", "task": shown["id"]})
    assert "None of the selected tasks is still open." in again.text


def test_an_answer_that_is_not_in_effect_is_not_called_done(pause, admin, api_as, sign_in):
    Queue(name="slow", undo_seconds=600).save()

    def four():
        quorum = {"quorum": 2}
        tasks = [pause(review=review) for review in ({}, {"queue": "slow"}, quorum, quorum)]
        api_as("reviewer").decide(tasks[-1], "reject")
        return tasks

    results = admin.post("/tasks/decisions", {"ids": [task["id"] for task in four()], "action": "accept"})
    outcomes = [each["outcome"] for each in results.json()["items"]]
    assert outcomes == ["applied", "held", "awaiting_quorum", "disputed"]

    said = confirm(sign_in("operator"), "accept", *four())
    assert "Accepted: 1. Held for undo: 1. Waiting for others to agree: 1. Sent to an operator: 1." in said
    assert said.count("Done.") == 1


def test_operators_assign_and_release_a_selection(pause, sign_in):
    tasks = [pause(), pause(review={"queue": "elsewhere"})]
    for sent in (
        {"ask": "assign", "task": tasks[0]["id"]},
        {"action": "assign", "confirmed": tasks[0]["id"]},
    ):
        assert sign_in("reviewer").post("/inbox/bulk/", sent).status_code == 403

    pages = sign_in("operator")
    said = confirm(pages, "assign", *tasks, user="reviewer")
    assert "Assigned to reviewer: 1. Not changed: 1." in said and "reviewer does not work" in said
    assert [name for (name,) in Task.objects.order_by("id").values_list("assignee__username")] == [
        "reviewer",
        None,
    ]
    assert "Released: 1." in confirm(pages, "assign", tasks[0])
    assert not Task.objects.exclude(assignee=None).exists()


def test_an_export_has_the_rows_of_the_history_on_screen(pause, admin, api_as, sign_in, hold):
    held, void, undone = pause(), pause(), pause()
    reviewer, pages = api_as("reviewer"), sign_in("reviewer")
    for task in (held, void, undone):
        reviewer.decide(task)
    admin.post(f"/runs/{void['run']}/cancel")
    reviewer.post(f"/tasks/{undone['id']}/undo")

    for query, states in [
        ({"who": "me"}, ["pending", "void"]),
        ({"who": "me", "flow": held["flow"]}, ["pending"]),
        ({"who": "team"}, []),
    ]:
        screen = pages.get("/inbox/history/", query)
        lines = pages.get("/inbox/history/export/", query | {"format": "jsonl"}).getvalue().splitlines()
        rows = [json.loads(line) for line in lines]
        assert [row["id"] for row in rows] == [each.pk for each in screen.context["page"].items][::-1]
        assert [(row["state"], row["applied"]) for row in rows] == [(state, False) for state in states]
        assert ("/export/" in screen.text) == bool(rows)


def test_starting_to_review_with_no_task_free_says_so(pause, admin, sign_in):
    admin.post(f"/tasks/{pause()['id']}/claim")
    assert "No task is free for you" in sign_in("reviewer").post("/inbox/next/", follow=True).text

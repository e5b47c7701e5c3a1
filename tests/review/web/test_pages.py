import pytest

APPROVAL = {"below": None, "before": True, "editable": ["amount"]}


@pytest.mark.parametrize(
    ("review", "after", "words"),
    [
        ({}, None, "Stop this run"),
        ({}, {"optional": ["judge"]}, "Go on without this step"),
        (APPROVAL, None, "Decline and stop this run"),
        (APPROVAL, {"optional": ["judge"]}, "Decline this call"),
    ],
)
def test_reject_is_worded_by_what_it_does(pause, sign_in, admin, work, review, after, words):
    task, pages = pause(review=review, after=after), sign_in("reviewer")
    assert f"{words}?" in pages.get(f"/inbox/{task['id']}/").text

    pages.post(f"/inbox/{task['id']}/decision/", {"intent": "reject"})
    work()
    assert admin.run(task["run"])["status"] == ("succeeded" if after else "failed")


def test_an_approval_form_opens_only_the_editable_fields(pause, sign_in, work, probe):
    task, pages = pause({"to": "a", "amount": 5}, review=APPROVAL), sign_in("reviewer")
    url = f"/inbox/{task['id']}/"
    assert ('name="input-0"' in pages.get(url).text, 'name="input-1"' in pages.get(url).text) == (False, True)

    refused = pages.post(f"{url}decision/", {"intent": "answer", "input-base": '{"to": "b", "amount": 5}'})
    assert (refused.status_code, "You may not change to" in refused.text) == (422, True)

    pages.post(f"{url}decision/", {"intent": "answer", "input-0": "b", "input-1": "3"})
    work()
    assert [call["input"] for call in probe.calls("judge")] == [{"to": "a", "amount": 3}]


def test_a_viewer_gets_no_form_and_sees_who_decided(pause, sign_in, api_as):
    task = pause()
    assert 'id="answer"' not in sign_in("viewer").get(f"/inbox/{task['id']}/").text

    api_as("reviewer").decide(task, "edit", output={"label": "spam"}, comment="<b>Why</b>")
    shown = sign_in("viewer").get(f"/inbox/{task['id']}/").text
    assert "reviewer decided this task." in shown
    assert "<ins>&quot;spam&quot;</ins>" in shown
    assert "&lt;b&gt;Why&lt;/b&gt;" in shown


def test_a_task_inside_a_map_inside_a_sub_flow_has_a_page(admin, work, sign_in):
    each = {"tool": "probe", "map": [1], "input": {"n": "{{ item }}"}, "config": {"pause": True}}
    admin.publish({"name": "inner", "nodes": {"each": each, "end": {"tool": "probe", "optional": ["each"]}}})
    admin.start(admin.publish({"name": "outer", "nodes": {"sub": {"flow": "inner"}}}))
    work()
    [task] = admin.tasks()

    assert (task["node"], task["reason"]) == ("sub.each[0]", "requested")
    assert "Go on without this step" in sign_in("reviewer").get(f"/inbox/{task['id']}/").text

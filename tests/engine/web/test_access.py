"""The pages of runs and files, as each kind of visitor. `test_routes.py` has every route."""

import io

import pytest
from django.views.defaults import server_error

from engine.actors import SYSTEM
from engine.uploads.jobs import advance_due
from engine.uploads.receiving import receive
from engine.uploads.starting import confirm

PAUSED = {"ask": {"tool": "probe", "config": {"pause": True}}}
EVERYONE = {"admin", "operator", "viewer", "reviewer", "outsider"}
OPERATORS = {"admin", "operator"}
READERS = OPERATORS | {"viewer"}
PAGES = {
    "flows": ("get", "/flows/", READERS),
    "flow": ("get", "/flows/example/", READERS),
    "runs": ("get", "/runs/", EVERYONE),
    "start": ("get", "/runs/new/?flow=example", OPERATORS),
    "run": ("get", "/runs/{id}/?step=ask", EVERYONE - {"outsider"}),
    "download": ("get", "/runs/{id}/download/", EVERYONE - {"outsider"}),
    "rerun": ("post", "/runs/{id}/rerun/?step=ask", OPERATORS),
    "retry": ("post", "/runs/retry/", OPERATORS),
    "restored": ("get", "/runs/restored/", OPERATORS),
    "cancel": ("post", "/runs/{id}/cancel/", OPERATORS),
    "uploads": ("get", "/files/", READERS),
    "upload": ("get", "/files/{file}/", READERS),
    "reread": ("post", "/files/{file}/read/", OPERATORS),
    "start_upload": ("post", "/files/{file}/start/", OPERATORS),
    "cancel_upload": ("post", "/files/{file}/cancel/", OPERATORS),
    "results": ("get", "/files/{file}/results.csv", READERS),
}


@pytest.mark.parametrize("user", sorted(EVERYONE))
def test_each_page_admits_only_its_roles(visit, run_of, user):
    run, client = run_of(PAUSED), visit(user)
    file = receive("example", io.BytesIO(b"a\n1\n"), "rows.csv", user=SYSTEM)
    advance_due()
    confirm(file.id, revision=1, user=SYSTEM)
    for name, (method, path, admitted) in PAGES.items():
        response = getattr(client, method)(
            path.format(id=run.id, file=file.id), {"run": run.id} if name == "retry" else {}
        )
        assert response.status_code in ((200, 302) if user in admitted else (403, 404)), name
    run.refresh_from_db()
    assert run.status == ("cancelled" if user in OPERATORS else "waiting")


def test_a_visitor_is_sent_to_sign_in(visit, run_of):
    run = run_of(PAUSED)
    for method, path, _ in PAGES.values():
        assert getattr(visit(None), method)(path.format(id=run.id, file=run.id)).url.startswith("/login/")


def test_the_list_has_only_the_runs_behind_a_reviewers_tasks(visit, run_of):
    paused, other = run_of(PAUSED), run_of({"a": {"tool": "probe"}})
    for user, seen in {"viewer": [paused, other], "reviewer": [paused], "outsider": []}.items():
        page = visit(user).get("/runs/").text
        assert [run for run in (paused, other) if str(run.id) in page] == seen


def test_only_operators_see_tracebacks(visit, run_of):
    run = run_of({"a": {"tool": "probe", "config": {"fail": True}, "retry": {"attempts": 2, "backoff": 0}}})
    for path in ("?step=a", "download/"):
        assert "Traceback" in visit("operator").get(f"/runs/{run.id}/{path}").getvalue().decode()
    for path in ("", "?step=a", "download/"):
        page = visit("viewer").get(f"/runs/{run.id}/{path}").getvalue().decode()
        assert "a failed" in page
        assert "Traceback" not in page


@pytest.mark.parametrize("user", ["operator", "viewer", "reviewer", None])
def test_only_admins_reach_the_flow_editor(visit, run_of, user):
    run = run_of(PAUSED)
    for path in ("", "add/", "check/", f"{run.flow_id}/change/", f"{run.flow_id}/delete/"):
        response = visit(user).post(f"/admin/engine/flow/{path}", {"source": "name: x"})
        assert response.status_code == 403 or "login" in response.url


def test_the_error_pages_are_the_products_own(visit, rf):
    assert "Your role may not start" in visit("viewer").get("/runs/new/").text
    assert "nothing at this address" in visit("viewer").get("/nowhere/").text
    assert "Something went wrong" in server_error(rf.get("/")).text

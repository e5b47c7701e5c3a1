"""Who may use each route, by the roles that docs/api.md describes. A new route needs a row here.

`$name` stands for an id from `world.build`. `outsider` is a reviewer of another queue, and None a visitor
who has not signed in. `starter` and `stranger` are scoped tokens of the admin, for the flow `example` and
the event `payment`. Only `starter` started `$run` and `$crashed`. `guest` has opened their link, and
also sends its token as a bearer's.
"""

from dataclasses import dataclass

from django.conf import settings

from tests.toolsnode_site.web.routes.world import FLOWS, INPUT, MARKER, source

ADMINS = {"admin"}
OPERATORS = ADMINS | {"operator"}
READERS = OPERATORS | {"viewer"}
QUEUE_READERS = READERS | {"reviewer"}
QUEUE_DECIDERS = OPERATORS | {"reviewer"}
DECIDERS = QUEUE_DECIDERS | {"outsider"}
USERS = QUEUE_READERS | {"outsider"}
STARTER = {"starter"}
SCOPED = STARTER | {"stranger"}
ANYONE = USERS | SCOPED | {"guest", None}
NOBODY = set()


@dataclass
class Row:
    method: str
    url: str
    allowed: set
    body: dict | None = None
    status: int | None = None
    """For those who are let in, where that is not a success."""
    as_json: bool = False
    with_file: bool = False
    """The body is a multipart form with a `file`."""


def get(allowed, *urls, **more):
    return [Row("GET", url, allowed, **more) for url in urls]


def post(allowed, *urls, **more):
    return [Row("POST", url, allowed, **more) for url in urls]


_TASK_FILTERS = f"queue=&flow=example&reason=low_confidence&q={MARKER[:5]}&min_age=0&max_confidence=&cursor="
_SITTING = {"queue": "", "skipped": "", "filters": "", "shown": "0"}
_ATTACHMENT_PARTS = ("", "pages/", "pages/1/", "pages/1/lines/", "thumbnail/")
_RUN = "/runs/$run"
_NODE = "/quality/sorting/ask"

API = [
    *get(ANYONE, "/api/v1/docs", "/api/v1/openapi.json"),
    *get(NOBODY, "/api/v1/", "/api/v2"),
    *get(READERS, "/api/v1/flows?limit=100&cursor="),
    *get(READERS, "/metrics", "/api/v1/flows/example", "/api/v1/examples/post"),
    Row("PUT", "/api/v1/flows/example", ADMINS, {"nodes": FLOWS["unused"]}),
    *post(OPERATORS | SCOPED, "/api/v1/flows/example/runs", body={"input": {}, "idempotency_key": "a"}),
    *post(OPERATORS | SCOPED, "/api/v1/flows/example/runs/bulk", body={"inputs": [{}]}),
    *post(OPERATORS, "/api/v1/flows/failing/runs", body={"input": INPUT}),
    *post(OPERATORS, "/api/v1/flows/failing/runs/bulk", body={"inputs": [INPUT]}),
    *get(USERS, "/api/v1/runs?limit=100&cursor=", "/api/v1/runs?flow=example&status=waiting"),
    *get(QUEUE_READERS | STARTER, f"/api/v1{_RUN}?wait=0", f"/api/v1{_RUN}?until=ended"),
    *get(QUEUE_READERS | STARTER, "/api/v1/runs/$crashed"),
    *get(QUEUE_READERS | STARTER, f"/api/v1{_RUN}/steps?limit=10&cursor=", f"/api/v1{_RUN}/steps/first"),
    *get(QUEUE_READERS | STARTER, f"/api/v1{_RUN}/steps/first/history?limit=10&cursor="),
    *get(READERS, "/api/v1/runs/$failed", "/api/v1/runs/$test_run"),
    *post(OPERATORS | STARTER, f"/api/v1{_RUN}/cancel"),
    *post(OPERATORS, f"/api/v1{_RUN}/rerun", body={"node": "first", "output": {}, "dry_run": False}),
    *post(OPERATORS, "/api/v1/runs/retry", body={"ids": ["$failed"], "confirm_effects": True}),
    *post(OPERATORS | SCOPED, "/api/v1/events", body={"name": "payment", "key": "a", "data": {}, "id": "a"}),
    *post(OPERATORS, "/api/v1/events", body={"name": "refund", "key": "a"}),
    *post(DECIDERS | SCOPED, "/api/v1/attachments", with_file=True),
    *get(QUEUE_READERS | STARTER, "/api/v1/attachments/$attachment"),
    *get({"reviewer"}, "/api/v1/attachments/$unused_attachment"),
    *get(READERS, "/api/v1/restore"),
    *post(OPERATORS, "/api/v1/restore/release"),
    *post(NOBODY, "/api/v1/hooks/example", body=INPUT),  # It takes a signature, and no token.
    *get(USERS, "/api/v1/tasks?limit=50&cursor=", "/api/v1/tasks?run=$run", "/api/v1/tasks?status=decided"),
    *get(USERS, "/api/v1/tasks?queue=default", "/api/v1/tasks?status=open&queue=&run="),
    *get(QUEUE_READERS, "/api/v1/tasks/$task", "/api/v1/tasks/$crashed_task"),
    *post(DECIDERS, "/api/v1/tasks/next"),
    *post(QUEUE_DECIDERS, "/api/v1/tasks/next", body={"queue": "default"}),
    *post(QUEUE_DECIDERS, "/api/v1/tasks/$task/claim", "/api/v1/tasks/$task/release"),
    *post(
        QUEUE_DECIDERS,
        "/api/v1/tasks/$task/decision",
        body={"action": "edit", "output": {}, "comment": "", "seconds": 1},
    ),
    *post(DECIDERS, "/api/v1/tasks/decisions", body={"ids": ["$task"], "action": "accept", "comment": ""}),
    *post(
        DECIDERS, "/api/v1/tasks/retry", body={"opened_before": "2020-01-01T00:00:00Z", "flow": "crashing"}
    ),
    *post(QUEUE_DECIDERS, "/api/v1/tasks/$held/undo"),
    *post(OPERATORS, "/api/v1/tasks/$task/assign", body={"user": "reviewer"}),
    *post(OPERATORS, "/api/v1/tasks/$decided/revoke"),
    *get(USERS, "/api/v1/decisions/export", "/api/v1/decisions/export?format=jsonl&flow=example"),
    *get(OPERATORS, "/api/v1/decisions/export?format=chat&flow=example&node=ask"),
    *post(OPERATORS, "/api/v1/flows/sorting/nodes/ask/certify", body={"max_error": 0.2, "model": 1}),
    Row("PATCH", "/api/v1/examples/post", ADMINS, {"features": "tfidf", "retrain_hours": 24}),
    *post(ADMINS, "/api/v1/examples/post/retrain"),
    *post(ADMINS, "/api/v1/examples/post/promote", body={"model": 1}),
]

PAGES = [
    *get(ANYONE, "/healthz", "/login/?next=/runs/", "/admin/login/", "/language/"),
    *get(NOBODY, "/admin/review/queue/%00/change/"),
    *get(NOBODY, "/login/sso/?next=/runs/", "/login/sso/callback/?state=a&code=a"),  # No provider is set up.
    *get(ANYONE, "/readyz", status=503),  # No worker runs here.
    *post(ANYONE, "/login/", "/admin/login/", body={"username": "viewer", "password": "wrong"}),
    *post(ANYONE, "/language/", body={"language": "en", "next": "/"}),
    *post(ANYONE, "/logout/"),
    *get(USERS, "/", "/password/", "/runs/", "/runs/?flow=example&status=waiting&cursor="),
    *post(USERS, "/password/", body={"old_password": "wrong"}),
    *get(QUEUE_READERS, f"{_RUN}/", f"{_RUN}/?step=ask&status=&page=1&history=1", f"{_RUN}/download/"),
    *get(QUEUE_READERS, "/runs/$crashed/", "/runs/$crashed/?step=ask", "/runs/$crashed/download/"),
    *get(READERS, "/runs/$failed/", "/runs/$test_run/"),
    *get(OPERATORS, "/runs/new/", "/runs/new/?flow=example", f"{_RUN}/rerun/?step=first&edit=output"),
    *post(OPERATORS, "/runs/new/?flow=example", body={"json": "{}", "nonce": "a"}),
    *post(OPERATORS, f"{_RUN}/cancel/", f"{_RUN}/rerun/?step=first"),
    *get(OPERATORS, "/runs/restored/"),
    *get(READERS, "/flows/?page=1", "/flows/example/"),
    *post(OPERATORS, "/flows/example/pause/", "/flows/example/resume/"),
    *post(OPERATORS, "/api/v1/flows/example/pause", "/api/v1/flows/example/resume"),
    *post(OPERATORS, "/runs/restored/"),
    *get(ADMINS, "/configuration/", "/configuration/export/"),
    *post(ADMINS, "/configuration/", status=422),
    *get(ADMINS, "/runs/erase/"),
    *post(ADMINS, "/runs/erase/", body={"kind": "subject", "value": "nobody"}),
    *post(OPERATORS, "/runs/retry/", body={"run": "$failed"}),
    *get(READERS, "/files/?flow=example", "/files/$file/", "/files/$started_file/"),
    *get(READERS, "/files/$started_file/results.csv"),
    *get(READERS, "/usage/", "/usage/?by=node"),
    *post(OPERATORS, "/files/", body={"flow": "example"}, status=422),
    *post(OPERATORS, "/files/$started_file/cancel/"),
    *post(OPERATORS, "/files/$file/read/", "/files/$file/start/", body={"revision": "$revision"}),
    *get(OPERATORS, "/files/documents/", "/files/documents/?flow=example&field=file"),
    *post(OPERATORS, "/files/documents/?flow=example", body={"nonce": "n", "files": "[]"}, status=422),
    *post(DECIDERS, "/attachments/", with_file=True),
    *get(QUEUE_READERS, *(f"/attachments/$attachment/{part}" for part in _ATTACHMENT_PARTS)),
    *get({"reviewer"}, *(f"/attachments/$unused_attachment/{part}" for part in _ATTACHMENT_PARTS)),
    *get(USERS, "/inbox/", f"/inbox/?{_TASK_FILTERS}", "/inbox/history/?flow=example&who=&cursor="),
    *get(USERS, "/inbox/history/export/?flow=example&format=csv"),
    *get(QUEUE_READERS, "/inbox/?queue=default", "/inbox/$task/?queue=&q=", "/inbox/$task/json/"),
    *get(QUEUE_READERS, "/inbox/$decided/", "/inbox/$crashed_task/", "/inbox/$crashed_task/json/"),
    *post(DECIDERS, "/inbox/next/", "/inbox/$task/skip/", body=_SITTING),
    *post(DECIDERS, "/inbox/bulk/", body={"confirmed": "$task", "action": "accept", "comment": ""}),
    *post(QUEUE_DECIDERS, "/inbox/retry/", body={"query": "queue=default&flow=crashing"}),
    *post(QUEUE_DECIDERS, "/inbox/$task/claim/", "/inbox/$task/release/"),
    *post(QUEUE_DECIDERS, "/inbox/$task/form/output/", "/inbox/$task/changes/output/"),
    *post(QUEUE_DECIDERS, "/inbox/$task/decision/", body={"intent": "reject", "comment": "", **_SITTING}),
    *post(QUEUE_DECIDERS, "/inbox/$held/undo/", body={"leaving": "$task"}),
    *get(OPERATORS, "/inbox/$task/assignees/"),
    *post(OPERATORS, "/inbox/$task/assign/", body={"user": "reviewer"}),
    *post(OPERATORS, "/inbox/$decided/revoke/"),
    *post(OPERATORS, "/inbox/$guest_task/invite/", body={"replacing": "$invitation"}),
    *get(ANYONE, "/answer/$link/", "/answer/$link/attachments/$guest_attachment/"),  # Whoever has the link.
    *post(ANYONE, "/answer/$link/", body={"intent": "reject", "comment": "", "change": ""}),
    *get(NOBODY, "/answer/guess/", "/answer/$link/attachments/$attachment/"),
    *post(NOBODY, "/answer/guess/", body={"intent": "reject"}),
    *get(OPERATORS, "/quality/", "/quality/audited/ask/", f"{_NODE}/", f"{_NODE}/models/"),
    *post(OPERATORS, f"{_NODE}/check/", body={"percent": "20", "model": "1"}),
    *post(ADMINS, "/quality/audited/ask/publish/$certificate/", f"{_NODE}/retrain/", f"{_NODE}/promote/1/"),
    *post(ADMINS, f"{_NODE}/training/", body={"features": "tfidf", "retrain_hours": "24"}),
    *get(ADMINS, "/replays/?flow=example", "/replays/$replay/"),
    *post(ADMINS, "/replays/?flow=example", body={"node": "ask", "size": "5"}),
    *post(ADMINS, "/replays/$replay/stop/"),
]


def _model(label, *, never=()):
    base, one = f"/admin/{label}/", f"/admin/{label}/${label.partition('/')[2]}/"
    rows = get(ADMINS, f"{base}?q=&p=1", one, f"{one}history/") + post(ADMINS, base)
    for url in (f"{base}add/", f"{one}change/", f"{one}delete/"):
        for method in ("GET", "POST"):
            refused = f"{method} {url.split('/')[-2]}" in never
            rows.append(Row(method, url, NOBODY if refused else ADMINS, {"post": "yes"}))
    return rows


_FLOW = "/admin/engine/flow"
_EDITOR = [f"{_FLOW}/{action}/" for action in ("check", "save", "discard", "changes", "publish")]
_NEW = {"source": source("unused").replace("unused", "new"), "selected": "ask", "note": "", "seen": {}}
_ANSWER = {"step": "ask", "ticket": "$ticket", "action": "edit", "edits": "output", "value": "{}"}

ADMIN = [
    *get(ADMINS, "/admin/", "/admin/engine/", "/admin/jsi18n/"),
    *get(ADMINS, "/admin/engine/auditentry/?actor=&flow=&run=&subject=&event="),
    *get(ADMINS, "/admin/password_change/", "/admin/password_change/done/"),
    *post(ADMINS, "/admin/password_change/"),
    *post(ANYONE, "/admin/logout/"),
    *get(NOBODY, "/admin/nothing", "/admin/r/0/0/", "/admin/autocomplete/"),
    *_model("auth/group"),
    *_model("toolsnode_site/user"),
    *get(ADMINS, "/admin/toolsnode_site/user/$user/password/"),
    *post(ADMINS, "/admin/toolsnode_site/user/$user/password/"),
    *_model("toolsnode_site/token"),
    *_model("review/queue"),
    *_model("engine/exampleset"),
    *_model("engine/message", never=["GET add", "POST add", "POST change", "GET delete", "POST delete"]),
    *_model("engine/schedule"),
    *_model("engine/inboundwebhook"),
    *_model("engine/callback"),
    *_model("engine/flow", never=["POST add", "POST change"]),
    *post(ADMINS, *_EDITOR, body=_NEW, as_json=True),
    *post(ADMINS, f"{_FLOW}/test/", body={"source": source("unused")}),
    *post(ADMINS, f"{_FLOW}/test/$test_run/", body=_ANSWER),
    *post(NOBODY, f"{_FLOW}/test/$run/", body=_ANSWER),
    *post(ADMINS, f"{_FLOW}/test/$test_run/event/", body={"step": "ask", "data": "{}"}, status=409),
    *post(NOBODY, f"{_FLOW}/test/$run/event/", body={"step": "ask", "data": "{}"}),
    *get(ADMINS, f"{_FLOW}/$flow/versions/?from=1&to=1&page=1", f"{_FLOW}/add/?draft="),
    *post(ADMINS, f"{_FLOW}/$flow/rollback/", body={"to": "1", "current": "1"}),
]

_RQ = "/admin/django_rq/dashboard"
_LISTS = ["", "details/", "finished/", "failed/", "scheduled/", "started/", "deferred/", "example/"]
_ACTIONS = [
    "failed/clear/",
    "empty/",
    "requeue-all/",
    "example/delete/",
    "example/requeue/",
    "example/enqueue/",
]
_BULK = [f"{_RQ}/queues/confirm-action/0/", f"{_RQ}/queues/actions/0/"]
RQ = [
    *get(ADMINS, f"{_RQ}/", f"{_RQ}/stats.json", f"{_RQ}/stats.json/guess", f"{_RQ}/metrics"),
    *get(ADMINS, *(f"{_RQ}/queues/0/{page}" for page in _LISTS + _ACTIONS), *_BULK),
    *post(ADMINS, *(f"{_RQ}/queues/0/{page}" for page in [*_ACTIONS, "example/stop/"]), *_BULK),
    *get(ADMINS, f"{_RQ}/workers/0/", f"{_RQ}/workers/0/rq:worker:example/"),
    *get(NOBODY, f"{_RQ}/workers/0/rq:worker:gone/"),
    # The product keeps no job results, and runs neither of RQ's schedulers.
    *get(NOBODY, f"{_RQ}/queues/0/example/results/1-0/", f"{_RQ}/schedulers/0/"),
    *get(NOBODY, f"{_RQ}/cron-schedulers/0/a/", f"{_RQ}/cron-schedulers/0/a/jobs/a/"),
    *get(NOBODY, f"{_RQ}/add/", f"{_RQ}/1/change/"),
]

ROWS = API + PAGES + ADMIN + (RQ if settings.TOOLSNODE_CLUSTER else [])

SOCKETS = {
    "/ws/home/": READERS,
    "/ws/files/$started_file/": READERS,
    "/ws/runs/": USERS,
    "/ws/runs/$run/": QUEUE_READERS,
    "/ws/runs/$crashed/?step=ask": QUEUE_READERS,
    "/ws/runs/$test_run/": READERS,
    "/ws/tests/$test_run/": ADMINS,
    "/ws/inbox/": USERS,
    "/ws/inbox/?queue=default": QUEUE_READERS,
    "/ws/inbox/$task/": QUEUE_READERS,
    "/ws/nothing/": NOBODY,
}

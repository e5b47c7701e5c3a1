import json
import re

import pytest
from django.core.files.base import ContentFile

from tests.toolsnode_site.web.routes.table import ROWS
from tests.toolsnode_site.web.test_routes import path_of


def test_an_unknown_filter_is_refused_and_the_nearest_is_named(api_as):
    reply = api_as("viewer").get("/runs", {"customer": "x", "flo": ""})
    assert reply.status_code == 422
    assert reply.json()["detail"][1] == {
        "path": "flo",
        "message": "Unknown parameter 'flo'. Did you mean 'flow'?",
    }
    assert reply.json()["detail"][0]["path"] == "customer"
    assert api_as(None).get("/runs", {"customer": "x"}).status_code == 401


@pytest.mark.parametrize(
    "path",
    ["/runs?status=failed&status=waiting", "/flows/a?name=b", "/tasks?filters=x", "/decisions/export?node=a"],
)
def test_a_parameter_that_would_be_ignored_is_refused(api_as, path):
    assert api_as("admin").get(path).status_code == 422


def test_every_route_refuses_an_unknown_parameter(transactional_db, api_as):
    from toolsnode_site.web.api.root import api

    admin, paths = api_as("admin"), api.get_openapi_schema()["paths"]
    refused = set()
    for row in ROWS:
        path = path_of(row.url)
        if path.startswith("/api/v1/"):
            if row.with_file:
                reply = admin._client.post(f"{path}?customer=x", {"file": ContentFile(b"a", "a.txt")})
            else:
                reply = admin._send(
                    row.method, f"{path.removeprefix('/api/v1')}?customer=x", body_of(row), b""
                )
            if reply.status_code == 422 and reply.json()["detail"][0]["path"] == "customer":
                refused.add((row.method, reply.resolver_match.route))
    assert len(refused) == sum(len(methods) for path, methods in paths.items() if "/hooks/" not in path)


def body_of(row):
    """The row's body, with an id of the right kind for each placeholder."""
    return json.loads(re.sub(r"\$\w+", lambda name: path_of(name[0]), json.dumps(row.body or {})))

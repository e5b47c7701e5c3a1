"""Bodies at and past the limits, sent to a real server."""

import json
import socket
from contextlib import contextmanager
from http.client import HTTPResponse

BODY, FILE, FORM = 200_000, 3_000_000, 1024 * 1024
UPLOAD = "Content-Type: multipart/form-data; boundary=x"


@contextmanager
def sending(site, path, *headers):
    with socket.create_connection(("127.0.0.1", site.port), 30) as client:
        client.sendall("\r\n".join([f"POST {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode())
        yield client


def answer(site, path, *headers, body=b""):
    with sending(site, path, *headers) as client, HTTPResponse(client) as response:
        client.sendall(body)
        response.begin()
        return response.status, response.read().decode()


def test_a_body_is_refused_as_soon_as_it_is_known_to_be_too_large(deploy):
    site = deploy(env={"TOOLSNODE_MAX_BODY_BYTES": BODY, "TOOLSNODE_MAX_FILE_BYTES": FILE})
    runs = "/api/v1/flows/any/runs"

    # No byte of these is ever sent.
    for path, headers in [(runs, []), (runs, [UPLOAD]), ("/login/", []), ("/static/nothing", [])]:
        status, text = answer(site, path, f"Content-Length: {BODY + 1}", *headers)
        assert (status, "TOOLSNODE_MAX_BODY_BYTES" in json.loads(text)["detail"][0]["message"]) == (413, True)
    status, text = answer(site, "/login/", f"Content-Length: {FILE + FORM + 1}", UPLOAD, "Accept: text/html")
    assert (status, "<h1>Too large" in text, "TOOLSNODE_MAX_FILE_BYTES" in text) == (413, True, True)
    with sending(site, runs, f"Content-Length: {BODY + 1}", "Expect: 100-continue") as client:
        assert client.recv(12) == b"HTTP/1.1 413"

    chunked, full = "Transfer-Encoding: chunked", b"%x\r\n%s\r\n" % (BODY, b" " * BODY)
    assert answer(site, runs, chunked, body=full + b"1\r\n \r\n")[0] == 413
    assert answer(site, runs, chunked, body=full + b"0\r\n\r\n")[0] == 401
    assert answer(site, runs, f"Content-Length: {BODY}", body=b" " * BODY)[0] == 401
    size = FILE + FORM
    assert answer(site, "/login/", f"Content-Length: {size}", UPLOAD, body=b" " * size)[0] == 403

    # A client that reads only after it has sent everything still gets the answer.
    assert site.api("admin").post("/flows/any/runs", content=b" " * 20_000_000).status_code == 413
    assert site.api("admin").get("/runs").status_code == 200
    assert "Traceback" not in site.server.output

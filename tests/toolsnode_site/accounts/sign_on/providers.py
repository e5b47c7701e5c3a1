"""A real OpenID provider, and a stand-in that issues the tokens which no real one would."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

from tests.support.deployment import ROOT
from tests.support.processes import Process, require, unavailable
from tests.support.services import Service

GROUPS = {
    "it": {"role": "admin"},
    "leads": {"role": "operator"},
    "clerks": {"role": "reviewer"},
    "payers": {"role": "reviewer", "queues": ["payments"]},
    "auditors": {"role": "viewer"},
}


def environment(issuer, site):
    return {
        "TOOLSNODE_BASE_URL": site,
        "TOOLSNODE_OIDC_ISSUER": issuer,
        "TOOLSNODE_OIDC_CLIENT_ID": "toolsnode",
        "TOOLSNODE_OIDC_CREDENTIAL": "oidc",
        "TOOLSNODE_CREDENTIAL_OIDC": "only+for/tests",
        "TOOLSNODE_OIDC_GROUPS": json.dumps(GROUPS),
    }


class RealProvider(Service):
    """It is at `localhost` and the site at 127.0.0.1, so that a browser takes them for different sites."""

    def __init__(self, site):
        super().__init__()
        self.site = site

    def url_at(self, port):
        return f"http://localhost:{port}"

    def knows(self, **people):
        (self.folder / "people.json").write_text(json.dumps(people))

    def stop(self):
        self.process.kill()

    def _launch(self):
        programs = ROOT / "build/programs"
        node = require("Node.js", "node", path=f"{os.environ['PATH']}{os.pathsep}{programs / 'bin'}")
        if not (programs / "oidc/node_modules/oidc-provider").is_dir():
            unavailable("oidc-provider is not installed: run .ci/system-packages")
        script, callback = ROOT / "tests/support/oidc_provider.cjs", f"{self.site}/login/sso/callback/"
        command = [node, script, programs / "oidc", self.port, callback]
        return Process(command, self.folder / "provider.log", cwd=self.folder)


class StandIn(ThreadingHTTPServer):
    """`replies` has the status and body for each path. It answers once `open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.open, self.posted = f"http://127.0.0.1:{self.server_port}", threading.Event(), []
        self.metadata = {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
        }
        self.replies = {"/.well-known/openid-configuration": (200, self.metadata)}
        self.open.set()
        self.rotate_key()

    def rotate_key(self):
        self.key = ECKey.generate_key(auto_kid=True)
        self.replies["/keys"] = 200, {"keys": [self.key.as_dict(private=False)]}

    def sign(self, claims):
        return jwt.encode({"alg": "ES256", "kid": self.key.kid}, claims, self.key)

    def authorize(self, location, sign=None, **claims):
        """Gets a token ready, and returns the query of the way back. A claim of `...` is left out."""
        asked, now = dict(parse_qsl(urlsplit(location).query)), int(time.time())
        usual = {"iss": self.url, "aud": "toolsnode", "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        usual |= {"sub": "s1", "preferred_username": "clerk", "groups": ["clerks"]}
        token = (sign or self.sign)({key: each for key, each in (usual | claims).items() if each is not ...})
        self.replies["/token"] = 200, {"id_token": token, "access_token": "access"}
        return {"code": "code", "state": asked["state"]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posted.append(
            dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        )
        self.do_GET()

    def do_GET(self):
        if not self.server.open.is_set():
            self.server.open.wait()
            return
        status, body = self.server.replies[self.path]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *arguments):
        pass

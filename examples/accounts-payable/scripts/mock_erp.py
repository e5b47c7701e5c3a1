"""A stand-in for an ERP: `mock_erp.py PORT WEBHOOK_URL`.

`POST /payments` pays, and is confirmed by a signed message to the webhook. `GET /payments` is the ledger,
which is kept in memory. A repeated request is paid again, so the ledger would show a double payment.
"""

import base64
import hmac
import json
import os
import sys
import threading
import time
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API_KEY = os.environ["TOOLSNODE_CREDENTIAL_ERP"]
SIGNING_KEY = base64.b64decode(os.environ["TOOLSNODE_CREDENTIAL_ERP_WEBHOOK"].removeprefix("whsec_"))
PORT, WEBHOOK_URL = int(sys.argv[1]), sys.argv[2]
ledger: list[dict] = []


def confirm(payment: str) -> None:
    """Sends one message, signed as Standard Webhooks describes, until ToolsNode accepts it."""
    body = json.dumps({"payment": payment, "booking": f"B-{payment[:8]}"})
    while True:
        now = str(int(time.time()))
        signature = base64.b64encode(
            hmac.digest(SIGNING_KEY, f"{payment}.{now}.{body}".encode(), "sha256")
        ).decode()
        headers = {"webhook-id": payment, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        try:
            urllib.request.urlopen(
                urllib.request.Request(WEBHOOK_URL, body.encode(), headers), timeout=10
            ).close()
            return
        except OSError as error:
            print(f"The confirmation of {payment} will be sent again: {error}", file=sys.stderr)
            time.sleep(2)


class Erp(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(200, ledger)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != f"Bearer {API_KEY}":
            self.answer(401, {"error": "The API key is wrong."})
            return
        payment = {"id": uuid.uuid4().hex, **json.loads(body)}
        ledger.append(payment)
        self.answer(201, payment)
        threading.Thread(target=confirm, args=[payment["id"]], daemon=True).start()

    def answer(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", PORT), Erp).serve_forever()

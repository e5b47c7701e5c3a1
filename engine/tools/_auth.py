"""Puts a named credential on an HTTP request, if its host may have it."""

import base64
import re
from dataclasses import dataclass

import httpx

from engine.credentials import bound_hosts, credential
from engine.tools._failures import misconfigured, refused
from engine.tools._guard import is_listed

_CONNECTION_URL = re.compile(r"[\w+.-]+://")


@dataclass(frozen=True, slots=True)
class Auth:
    credential: str
    style: str = "bearer"
    """`bearer`, `basic`, `header` or `query`."""
    name: str = ""
    """The header or the query parameter, for those styles."""

    def apply(self, url: httpx.URL, headers: httpx.Headers) -> httpx.URL:
        """Sets the header, and returns the address to request."""
        secret = self._secret_for(url)
        if self.style == "query":
            return url.copy_set_param(self.name, secret)
        if self.style == "basic":
            headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
        elif not (secret.isascii() and secret.isprintable()):
            raise misconfigured(f"The credential '{self.credential}' does not fit in a header.")
        elif self.style == "header":
            headers[self.name] = secret
        else:
            headers["Authorization"] = f"Bearer {secret}"
        return url

    def _secret_for(self, url: httpx.URL) -> str:
        secret, hosts = credential(self.credential), bound_hosts(self.credential)
        if _CONNECTION_URL.match(secret):
            message = f"The credential '{self.credential}' is a connection URL."
            raise refused(message, "credential_refused")
        host, port = url.raw_host.decode(), port_of(url)
        entries = [each.removeprefix(f"{url.scheme}://") for each in hosts]
        if hosts and not is_listed(host, port, entries):
            raise refused(
                f"The credential '{self.credential}' may not be sent to {url.scheme}://{host}:{port}. "
                f"Its hosts are in TOOLSNODE_HOSTS_FOR_{self.credential.upper()}.",
                "credential_refused",
            )
        return secret


def port_of(url: httpx.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80

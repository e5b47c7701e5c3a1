"""Adds a named credential to an HTTP request, if the request's host is allowed to receive it."""

import base64
import re
from dataclasses import dataclass
from urllib.parse import quote

import httpx

from engine.core.secrets import is_weak, redact_word
from engine.core.values import JsonObject
from engine.credentials import bound_hosts, connection_address, connection_variable, credential
from engine.net.address_guard import is_listed
from engine.net.failures import misconfigured, refused
from engine.net.query_string import with_parameters, without_parameter

_CONNECTION_URL = re.compile(r"[\w+.-]+://")


@dataclass(frozen=True, slots=True, kw_only=True)
class Auth:
    credential: str
    style: str = "bearer"
    """`bearer`, `basic`, `header` or `query`."""
    name: str = ""
    """The header or the query parameter, for those styles."""
    host_is_fixed: bool
    """Whether a config or a setting gave the host. If data did, the operator must have listed it."""

    def apply(self, url: httpx.URL, headers: httpx.Headers) -> httpx.URL:
        """Sets the header, and returns the address to request."""
        secret = self._secret_for(url)
        if self.style == "query":
            return with_parameters(without_parameter(url, self.name), {self.name: secret})
        if self.style == "basic":
            headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
        elif not (secret.isascii() and secret.isprintable()):
            raise misconfigured(f"The credential '{self.credential}' does not fit in a header.")
        elif self.style == "header":
            headers[self.name] = secret
        else:
            headers["Authorization"] = f"Bearer {secret}"
        return url

    def remove_from(self, url: httpx.URL) -> httpx.URL:
        """Removes the credential from a redirect's address, into which servers often copy the whole query."""
        if self.style == "query" and credential(self.credential) in url.params.get_list(self.name):
            return without_parameter(url, self.name)
        return url

    def redact_echo(self, reply: JsonObject) -> JsonObject:
        """Masks a weak secret wherever the reply repeats it.

        Elsewhere, one is masked only next to a label.
        """
        secret = credential(self.credential)
        if not is_weak(secret):
            return reply
        return {key: redact_word(value, secret) for key, value in reply.items()}

    def echoes(self) -> list[bytes]:
        """The forms in which a request has the secret. A weak one has none: a file may hold it by chance."""
        secret = credential(self.credential)
        forms = [secret.encode(), base64.b64encode(secret.encode()), quote(secret, safe="").encode()]
        return [] if is_weak(secret) else forms

    def _secret_for(self, url: httpx.URL) -> str:
        secret, hosts = credential(self.credential), bound_hosts(self.credential)
        if _CONNECTION_URL.match(secret):
            message = f"The credential '{self.credential}' is a connection URL."
            raise refused(message, "credential_refused")
        if not hosts and not self.host_is_fixed:
            raise refused(needs_hosts(self.credential), "credential_refused")
        host, port = url.raw_host.decode(), port_of(url)
        if (address := connection_address(self.credential)) and not _has_origin(address, url):
            raise refused(
                f"The credential '{self.credential}' may not be sent to {url.scheme}://{host}:{port}. "
                f"It goes only to the host in {connection_variable(self.credential)}.",
                "credential_refused",
            )
        entries = [each.removeprefix(f"{url.scheme}://") for each in hosts]
        if hosts and not is_listed(host, port, entries):
            raise refused(
                f"The credential '{self.credential}' may not be sent to {url.scheme}://{host}:{port}. "
                f"Its hosts are in TOOLSNODE_HOSTS_FOR_{self.credential.upper()}.",
                "credential_refused",
            )
        return secret


def needs_hosts(name: str) -> str:
    return (
        f"The credential '{name}' is not sent to a `url` from the input. Put `url` in the config, "
        f"or have the operator list the credential's hosts in TOOLSNODE_HOSTS_FOR_{name.upper()}."
    )


def _has_origin(address: str, url: httpx.URL) -> bool:
    try:
        return origin_of(httpx.URL(address)) == origin_of(url)
    except (httpx.InvalidURL, ValueError):
        return False


def origin_of(url: httpx.URL) -> tuple[str, bytes, int]:
    return url.scheme, url.raw_host, port_of(url)


def port_of(url: httpx.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80

"""The address of one of the operator's connections, and the paths below it, which no request may leave."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

import httpx

from engine.core.errors import ToolError
from engine.credentials import connection_address, connection_variable
from engine.net.auth import origin_of
from engine.net.client import parse_url
from engine.net.failures import excerpt, misconfigured, refused

_NAMES_A_HOST = re.compile(r"\s*(?:https?:|[a-z][a-z0-9+.-]*://|[/\\]{2})", re.IGNORECASE)
_PARENT_SEGMENT = re.compile(r"(?:\A|[/\\])\s*\.\.\s*(?:\Z|[/\\;?#\0])")
"""Some servers take a backslash for a slash, and cut a segment at a semicolon before they resolve it."""
_MOST_DECODINGS = 5


@dataclass(frozen=True, slots=True)
class BaseAddress:
    name: str
    url: httpx.URL

    def join(self, path: str) -> httpx.URL:
        """The address of a path, which may have a query. A slash at its start changes nothing."""
        check_path(path)
        path, _, query = path.partition("#")[0].partition("?")
        address, _, own_query = str(self.url).partition("?")
        if fixed := sorted(httpx.QueryParams(query).keys() & self.url.params.keys()):
            raise refused(f"The connection '{self.name}' already has the query parameter '{fixed[0]}'.")
        if path:
            address = f"{address.rstrip('/')}/{path.removeprefix('/')}"
        query = "&".join(filter(None, (own_query, query)))
        return parse_url(f"{address}?{query}" if query else address)

    def check(self, url: httpx.URL) -> None:
        """Raises `ToolError` unless the address is this one, or is below it."""
        start, path = _path_of(self.url).rstrip("/"), _path_of(url)
        is_below = origin_of(url) == origin_of(self.url) and f"{path}/".startswith(f"{start}/")
        if not is_below or _leads_upwards(path):
            address = excerpt(url.copy_with(query=None, fragment=None))
            raise refused(f"{address} is outside the connection '{self.name}'.", "address_refused")


def base_address(name: str) -> BaseAddress:
    """Raises `ToolError` if this process lacks the connection, or cannot use its value."""
    variable = connection_variable(name)
    if not (address := connection_address(name)):
        raise misconfigured(f"There is no connection '{name}'. The operator sets it as {variable}.")
    if (url := _parsed(address)) is None:  # The value is not quoted, because it may hold a password.
        raise misconfigured(f"{variable} must be an http or https address, with no user name or password.")
    return BaseAddress(name, url)


def check_path(path: str) -> None:
    """Raises `ToolError` if it could lead away from a base address."""
    if _NAMES_A_HOST.match(path):
        raise refused(f"With a `connection`, `url` is a path such as /orders, not '{excerpt(path)}'.")
    if _leads_upwards(re.split("[?#]", path)[0]):
        raise refused("With a `connection`, `url` may not lead upwards with '..'.")


@lru_cache(256)
def _parsed(address: str) -> httpx.URL | None:
    try:
        return parse_url(address).copy_with(fragment=None)
    except ToolError:
        return None


def _path_of(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0]


def _leads_upwards(path: str) -> bool:
    """Each proxy on the way may decode the path once more."""
    for _ in range(_MOST_DECODINGS):
        if _PARENT_SEGMENT.search(path):
            return True
        if (decoded := unicodedata.normalize("NFKC", unquote(path))) == path:
            return False
        path = decoded
    return True

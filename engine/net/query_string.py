"""Adds to an address's query, and takes from it, leaving the rest as it was written.

httpx's own methods decode and encode all of it, which turns `?ping` into `?ping=` and breaks signatures.
"""

import httpx

from engine.core.values import JsonObject


def with_parameters(url: httpx.URL, added: JsonObject) -> httpx.URL:
    parts = url.query, str(httpx.QueryParams(added)).encode()
    return url.copy_with(query=b"&".join(filter(None, parts)) or None)


def without_parameter(url: httpx.URL, name: str) -> httpx.URL:
    kept = [part for part in url.query.split(b"&") if name not in httpx.QueryParams(part)]
    return url.copy_with(query=b"&".join(kept) or None)

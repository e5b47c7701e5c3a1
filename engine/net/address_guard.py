"""Which addresses a flow may reach: public ones, and those that the operator lists."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from engine.net.failures import not_done, refused

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Some Python versions count these as global. The last is the host agent of Azure's machines.
_INTERNAL = [ip_network(each) for each in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32")]


@lru_cache(256)
def _is_ipv4_address(host: str) -> bool:
    with suppress(ValueError):
        return str(IPv4Address(host)) == host
    return False


async def resolve(host: str, port: int) -> list[str]:
    if _is_ipv4_address(host):  # A lookup would cost a visit to a thread.
        return [host]
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def checked_addresses(host: str, port: int, allow: Sequence[str]) -> list[str]:
    """Returns the host's permitted addresses. Connect to these, because a second lookup could give others."""
    try:
        addresses = await resolve(host, port)
    except (OSError, UnicodeError) as error:
        raise not_done(f"The host {host} was not found: {error}") from None
    if is_listed(host, port, allow):
        return addresses
    if permitted := [each for each in addresses if _is_permitted(ip_address(each), port, allow)]:
        return permitted
    raise refused(
        f"The host {host} has a private or reserved address, and is not listed in TOOLSNODE_HTTP_ALLOW.",
        "address_refused",
    )


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        return address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast and not any(address in each for each in _INTERNAL)


def is_listed(host: str, port: int, entries: Sequence[str]) -> bool:
    """Whether an entry matches.

    An entry is `host` or `*.domain`, with an optional `:port`, or an IP network.
    """
    host = host.lower().removesuffix(".")
    name = f"[{host}]" if ":" in host else host
    for entry in map(str.lower, entries):
        if entry in (name, f"{name}:{port}"):
            return True
        if entry.startswith("*.") and (name.endswith(entry[1:]) or f"{name}:{port}".endswith(entry[1:])):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return False


def _is_permitted(address: Address, port: int, allow: Sequence[str]) -> bool:
    plain = getattr(address, "ipv4_mapped", None) or address
    return is_public(address) or is_listed(str(plain), port, allow)

"""The operator's credentials, `TOOLSNODE_CREDENTIAL_<NAME>`, and connections, `TOOLSNODE_CONNECTION_<NAME>`.

Flows name them and never contain them.
They stay in the environment, so that nothing which prints Django's settings can show them.
"""

import base64
import html
import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from engine.core.errors import ToolError
from engine.core.secrets import conceal, conceal_weak, is_weak

_PREFIX = "TOOLSNODE_CREDENTIAL_"
_CONNECTION_PREFIX = "TOOLSNODE_CONNECTION_"
_PASSWORDS = (
    re.compile(r"^[\w+.-]+://[^:/]*:(.+)@"),  # scheme://user:password@host
    re.compile(r"password\s*=\s*'?([^\s&']+)", re.IGNORECASE),
    re.compile(r"^[^:]*:(?!//)(.+)$"),  # user:password
)
_URL_LOGIN = re.compile(r"[\w+.-]+://([^:/]*:.+@)")
_WEBHOOK_PATH = re.compile(r"https?://[^/?#]*/([^?#]{16,})")
_SHORTEST_BASE64 = 8


def credential(name: str) -> str:
    """The credential's value, which is masked in outputs, errors and logs from now on."""
    variable = _PREFIX + name.upper()
    if not (value := os.environ.get(variable, "").strip()):
        message = f"There is no credential '{name}'. The operator sets it as {variable}."
        raise ToolError(message, retryable=False, kind="configuration")
    _conceal(value)
    return value


def is_set(name: str) -> bool:
    return bool(os.environ.get(_PREFIX + name.upper(), "").strip())


def bound_hosts(name: str) -> list[str]:
    """The hosts that the operator lists for the credential, in `TOOLSNODE_HOSTS_FOR_<NAME>`."""
    return os.environ.get(f"TOOLSNODE_HOSTS_FOR_{name.upper()}", "").replace(",", " ").split()


def connection_variable(name: str) -> str:
    return _CONNECTION_PREFIX + name.upper()


def connection_names() -> list[str]:
    """The connections that this process has an address for."""
    names = (
        each.removeprefix(_CONNECTION_PREFIX) for each in os.environ if each.startswith(_CONNECTION_PREFIX)
    )
    return [name for name in names if connection_address(name)]


def connection_address(name: str) -> str:
    """The connection's base address as the operator wrote it, or "" if it is not set."""
    return os.environ.get(connection_variable(name), "").strip()


def conceal_all() -> None:
    """Has every credential masked, in each form in which a server may echo it."""
    for variable, value in os.environ.items():
        if variable.startswith(_PREFIX):
            _conceal(value.strip())


@lru_cache(maxsize=1024)
def _conceal(value: str) -> None:
    passwords = [found[1] for pattern in _PASSWORDS if (found := pattern.search(value))]
    parts = [found[1] for pattern in (_URL_LOGIN, _WEBHOOK_PATH) if (found := pattern.match(value))]
    for secret in {value, *parts, *passwords, *map(unquote, passwords)}:
        if is_weak(secret):
            conceal_weak(secret, base64.b64encode(os.fsencode(secret)).decode())
        else:
            conceal(*_forms(secret))


def _forms(secret: str) -> Iterator[str]:
    """The secret as it is, and as Python, HTML, JSON, URLs and Base64 would encode it."""
    raw = os.fsencode(secret)
    yield from (secret, repr(secret)[1:-1], html.escape(secret))
    escaped = json.dumps(secret)[1:-1]
    yield from (escaped, escaped.replace("/", "\\/"))
    for encoded in (quote(raw), quote(raw, safe=""), quote_plus(raw)):
        yield from (encoded, re.sub(r"%..", lambda escape: escape[0].lower(), encoded))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        forms = [encode(raw).decode()]
        # Base64 encodes bytes in groups of three, and a secret inside a longer text may start at any of them.
        # The characters at its two ends also depend on its neighbours, so they are cut off.
        for shift in range(3):
            forms.append(encode(bytes(shift) + raw).decode()[(0, 2, 3)[shift] : (shift + len(raw)) * 4 // 3])
        yield from (form for form in forms if len(form) >= _SHORTEST_BASE64)

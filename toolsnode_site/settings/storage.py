"""Where attachments are stored: in a folder, or on S3."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured

from toolsnode_site.settings import environment
from toolsnode_site.settings.mode import TOOLSNODE_HOME

_S3_OPTIONS = {"endpoint": "endpoint_url", "region": "region_name"}
_S3_VALUES = {
    "endpoint": r"https?://([a-zA-Z\d.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^@?#\s]*)?",
    "region": r"[\w-]+",
}


def storage_config(url: str, name: str) -> dict[str, Any]:
    """An entry for `STORAGES`. An error has `name` in place of the URL, which may hold a secret."""
    if url.lower().startswith("s3://"):
        return {"BACKEND": "engine.attachments.backends.s3.BucketStorage", "OPTIONS": _s3_options(url, name)}
    if url.lower().startswith("file:///"):
        url = unquote(url[len("file://") :])
    elif not url or re.match(r"[\w+.-]+:", url):
        raise ImproperlyConfigured(f"{name} must be a folder's path, file:///PATH or s3://BUCKET/PREFIX.")
    folder = Path(url).expanduser().absolute()
    return {"BACKEND": "engine.attachments.backends.folder.FolderStorage", "OPTIONS": {"location": folder}}


def _s3_options(url: str, name: str) -> dict[str, str]:
    if "@" in url:
        raise ImproperlyConfigured(
            f"{name} must hold no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    form = f"{name} must have the form s3://BUCKET/PREFIX?endpoint=https://HOST:PORT&region=REGION."
    if not re.match(r"(?i)s3://[\w.-]+($|[/?])", url):
        raise ImproperlyConfigured(form)
    parts = urlsplit(url)
    options = {"bucket_name": parts.netloc, "location": unquote(parts.path).strip("/")}
    for key, value in parse_qsl(parts.query, keep_blank_values=True):
        if key not in _S3_OPTIONS or not re.fullmatch(_S3_VALUES[key], value):
            raise ImproperlyConfigured(form)
        options[_S3_OPTIONS[key]] = value
    if not (find_spec("storages") and find_spec("boto3")):
        raise ImproperlyConfigured(f"{name} names S3, which needs an extra: pip install 'toolsnode[s3]'")
    return options


_url = environment.text("TOOLSNODE_STORAGE_URL").strip() or str(TOOLSNODE_HOME / "attachments")
STORAGES = {**global_settings.STORAGES, "attachments": storage_config(_url, "TOOLSNODE_STORAGE_URL")}
TOOLSNODE_STORAGE_SECONDS = environment.decimal("TOOLSNODE_STORAGE_SECONDS", default=10.0)
TOOLSNODE_ATTACHMENT_GRACE_SECONDS = environment.decimal(
    "TOOLSNODE_ATTACHMENT_GRACE_SECONDS", default=86400.0
)

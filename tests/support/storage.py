"""Storages of attachments, whose files a test can look at."""

import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.services import S3


@dataclass
class Storage:
    url: str
    folder: Path

    def files(self):
        """The attachments' files, derived and unfinished ones too."""
        return sorted(self.folder.glob("??/*/*"))

    def path(self, id):
        name = uuid.UUID(str(id)).hex
        return self.folder / name[:2] / name / "content"


def use_storage(settings, url):
    from toolsnode_site.settings.storage import storage_config

    settings.STORAGES = {**settings.STORAGES, "attachments": storage_config(str(url), "The URL")}


@pytest.fixture(scope="session")
def s3_server():
    with S3() as server:
        yield server


@pytest.fixture
def new_storage(request, tmp_path):
    def make(kind):
        name = uuid.uuid4().hex
        if kind == "folder":
            return Storage(str(tmp_path / name), tmp_path / name)
        server = request.getfixturevalue("s3_server")
        return Storage(S3.url_at(server.port, name), server.bucket / name)

    return make


@pytest.fixture(params=["folder", "s3"])
def storage(request, transactional_db, new_storage, settings):
    made = new_storage(request.param)
    use_storage(settings, made.url)
    return made

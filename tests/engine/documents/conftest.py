import pytest

from engine.documents import read_file


@pytest.fixture
def read(tmp_path):
    """Reads bytes as the file `bill`."""

    def read_bytes(data):
        (path := tmp_path / "file").write_bytes(data)
        return read_file(path, "bill")

    return read_bytes


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setattr("engine.documents.extra.PACKAGES", ("a_package_that_is_not_installed",))

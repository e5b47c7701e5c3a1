import errno
import os
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from engine.attachments.backends import configured_backend
from engine.attachments.storage import get_derived, local_file, put_derived, read_range, store
from engine.attachments.storage_errors import MissingBytes, StorageUnavailable, WrongStorage
from engine.models import Attachment
from tests.support.services import S3
from tests.support.storage import use_storage
from toolsnode_site.settings import storage as storage_settings

on_a_folder = pytest.mark.parametrize("storage", ["folder"], indirect=True)
on_s3 = pytest.mark.parametrize("storage", ["s3"], indirect=True)


def read(attachment):
    return b"".join(read_range(attachment, 0, attachment.size))


def opened(attachment):
    with local_file(attachment) as path:
        return path.read_bytes()


@pytest.mark.parametrize("size", [0, 1, 700_000])
def test_any_range_comes_back_as_it_was_stored(storage, size):
    chance = random.Random(size)
    data = chance.randbytes(size)
    attachment = store(data, "data.bin")
    assert read(attachment) == opened(attachment) == storage.path(attachment.id).read_bytes() == data
    for _ in range(10):
        start, end = sorted(chance.randrange(size + 3) for _ in range(2))
        assert b"".join(read_range(attachment, start, end)) == data[start:end]


def test_memory_does_not_grow_with_the_file(storage, tmp_path):
    read(store(b"The first call loads the libraries.", "first.txt"))
    with open(tmp_path / "large", "wb+") as large:
        large.truncate(40_000_000)
        tracemalloc.start()
        try:
            attachment = store(large, "large.bin")
            with local_file(attachment) as path:
                sizes = path.stat().st_size, sum(map(len, read_range(attachment, 0, attachment.size)))
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert sizes == (40_000_000, 40_000_000)
    assert peak < 5_000_000


@on_a_folder
def test_a_derived_file_is_always_one_writers_whole_file(storage):
    attachment, versions = store(b"text", "a.txt"), [bytes([n]) * 600_000 for n in range(8)]
    assert get_derived(attachment, "page") is None

    def write_then_read(data):
        put_derived(attachment, "page", data)
        connections.close_all()
        return get_derived(attachment, "page")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_then_read, versions)) <= set(versions)
    assert [path.name for path in storage.files()] == ["content", "page"]
    with pytest.raises(ValueError, match="cannot be named"):
        put_derived(attachment, "content", b"")


@on_a_folder
def test_the_file_and_its_folders_are_synced_before_the_row_exists(storage, monkeypatch):
    synced, fsync = set(), os.fsync

    def record(descriptor):
        fsync(descriptor)
        if not Attachment.objects.exists():
            synced.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", record)
    path = storage.path(store(b"text", "a.txt").id)
    assert {each.stat().st_ino for each in (path, *path.parents[:4])} <= synced


@pytest.mark.parametrize("damage", ["lost", "short"])
def test_missing_bytes_are_named_before_any_are_sent(storage, damage):
    attachment = store(b"some text", "lost.txt")
    configured_backend().delete_folder(attachment.folder)
    if damage == "short":
        configured_backend().save(attachment.key, BytesIO(b"so"))
    for attempt in (lambda: read_range(attachment, 0, 9), lambda: opened(attachment)):
        with pytest.raises(MissingBytes, match=r"'lost\.txt' is missing"):
            attempt()


def test_a_process_with_another_storage_neither_writes_nor_calls_a_file_lost(storage, new_storage, settings):
    attachment, other = store(b"text", "a.txt"), new_storage("folder")
    use_storage(settings, other.url)
    for attempt in (read, opened, lambda _: store(b"", "b"), lambda it: put_derived(it, "page", b"")):
        with pytest.raises(WrongStorage, match="the same TOOLSNODE_STORAGE_URL"):
            attempt(attachment)
    assert not other.folder.exists()


@on_a_folder
def test_a_full_disk_leaves_no_row_and_no_part_of_a_file(storage, monkeypatch):
    kept = store(b"text", "a.txt")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageUnavailable, match="No space left") as raised:
        store(b"more", "b.txt")
    assert raised.value.retryable is None  # True would let a `once` tool be called again.
    assert (storage.files(), Attachment.objects.count()) == ([storage.path(kept.id)], 1)


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_an_s3_server_that_is_down_or_hangs_gives_an_error_until_it_is_back(
    transactional_db, settings, fault
):
    settings.TOOLSNODE_STORAGE_SECONDS = 1
    with S3() as server:
        use_storage(settings, server.url)
        attachment = store(b"text", "a.txt")
        getattr(server.process, fault)()
        with pytest.raises(StorageUnavailable, match="the request to S3 failed"):
            read(attachment) if fault == "freeze" else store(b"more", "b.txt")
        server.restart()
        assert read(attachment) == b"text"


@on_s3
def test_a_refusal_by_s3_is_named_without_the_credentials(storage, settings, monkeypatch):
    use_storage(settings, storage.url.replace("//bucket/", "//absent/"))
    with pytest.raises(StorageUnavailable, match="S3 answered NoSuchBucket"):
        store(b"text", "a.txt")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-right-secret")
    use_storage(settings, storage.url)
    with pytest.raises(StorageUnavailable, match=r"not available: S3 answered SignatureDoesNotMatch\.$"):
        store(b"text", "a.txt")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("s3://id:hunter2@bucket/files", "must hold no credentials"),
        ("s3://bucket?endpoint=http://id:hunter2@127.0.0.1", "must hold no credentials"),
        ("s3://bucket?secret=hunter2", "must have the form"),
        ("s3://bucket?endpoint=hunter2", "must have the form"),
        ("s3:///hunter2", "must have the form"),
        ("gs://hunter2", "must be a folder's path"),
        ("file://hunter2/files", "must be a folder's path"),
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url, words):
    with pytest.raises(ImproperlyConfigured, match=words) as raised:
        storage_settings.storage_config(url, "The URL")
    assert "hunter2" not in str(raised.value)


def test_s3_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(storage_settings, "find_spec", lambda name: None)
    with pytest.raises(ImproperlyConfigured, match=r"toolsnode\[s3\]"):
        storage_settings.storage_config("s3://bucket", "The URL")

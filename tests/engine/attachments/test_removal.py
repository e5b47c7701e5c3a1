import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection, connections, transaction

from engine.actors import SYSTEM
from engine.attachments import removal, storage_identity
from engine.attachments.backends import configured_backend
from engine.attachments.storage import get_derived, put_derived, store
from engine.attachments.storage_errors import StorageUnavailable
from engine.models import Attachment, Run, RunAttachment, StorageState, UnusedFolder
from engine.runner import execute_batch
from engine.runtime import clock
from engine.transitions import start_runs
from tests.support.storage import use_storage

on_a_folder = pytest.mark.parametrize("storage", ["folder"], indirect=True)
LONG_AGO = "2020-01-01T00:00Z"


@pytest.fixture
def run(storage, api_as, settings):
    settings.TOOLSNODE_ATTACHMENT_GRACE_SECONDS = 0
    api_as("admin").publish("{name: plain, nodes: {say: {tool: echo}}}")
    return start_runs("plain", [{}], user=SYSTEM)[0]


def held_by(run):
    return RunAttachment.objects.create(run_id=run, attachment=store(b"held", "held.txt")).attachment


def test_prune_removes_what_only_old_runs_held_and_its_dry_run_counts_the_same(storage, run, settings):
    def prune(*arguments):
        call_command("prune", "--days=30", *arguments, stdout=(output := StringIO()))
        return json.loads(output.getvalue())["attachments"]

    (young,) = start_runs("plain", [{}], user=SYSTEM)
    execute_batch()
    Run.objects.filter(id=run).update(created_at=LONG_AGO, finished_at=LONG_AGO)
    old, shared, _ = held_by(run), held_by(run), store(b"never used", "unused.txt")
    RunAttachment.objects.create(run_id=young, attachment=shared)
    put_derived(old, "page", b"picture")
    Attachment.objects.update(created_at=LONG_AGO)
    settings.TOOLSNODE_ATTACHMENT_GRACE_SECONDS = 3600
    fresh = store(b"just uploaded", "fresh.txt")

    assert (prune("--dry-run"), len(storage.files()), get_derived(old, "page")) == (2, 5, b"picture")
    assert prune() == 2
    assert storage.files() == sorted(storage.path(each.id) for each in (shared, fresh))
    assert (set(Attachment.objects.all()), UnusedFolder.objects.count()) == ({shared, fresh}, 0)


def test_every_foreign_key_is_indexed_and_enforced():
    """Removal looks each one up for every attachment, and relies on the database to refuse a late link."""
    keys = removal.foreign_keys()
    assert RunAttachment._meta.get_field("attachment") in keys
    for key in keys:
        indexes = [*key.model._meta.indexes, *key.model._meta.constraints]
        leading = {each.fields[0] for each in indexes if getattr(each, "fields", None)}
        assert key.db_constraint and (key.db_index or key.unique or key.name in leading), key


@on_a_folder
def test_the_periodic_job_does_a_bounded_part_and_comes_round_to_all(storage, run, monkeypatch):
    monkeypatch.setattr(removal, "_PAGE", 2)
    monkeypatch.setattr(removal, "_PAGES_A_CHECK", 2)
    held = {held_by(run) for _ in range(3)}
    for _ in range(2):
        for _ in range(6):
            store(b"unused", "unused.txt")
        removal.remove_some_unused()
        assert 5 <= Attachment.objects.count() < 9
        for _ in range(3):
            removal.remove_some_unused()
        assert set(Attachment.objects.all()) == held
    assert len(storage.files()) == 3


def test_bytes_whose_writer_died_before_their_row_are_removed_a_day_later(storage, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Attachment, "save", lambda *_, **__: sys.exit())
        store(b"text", "a.txt")
    removal.remove_some_unused()
    assert len(storage.files()) == 1
    UnusedFolder.objects.update(remove_at=LONG_AGO)
    removal.remove_some_unused()
    assert (storage.files(), UnusedFolder.objects.count()) == ([], 0)


@on_a_folder
def test_a_writer_that_was_given_up_on_makes_no_row(storage, monkeypatch):
    store(b"text", "first.txt")
    backend, save = configured_backend(), configured_backend().save

    def slow(name, content):
        save(name, content)
        if name.endswith("content"):
            UnusedFolder.objects.update(remove_at=LONG_AGO)
            removal.remove_some_unused()

    monkeypatch.setattr(backend, "save", slow)
    with pytest.raises(StorageUnavailable, match="took too long"):
        store(b"text", "late.txt")
    assert Attachment.objects.count() == len(storage.files()) == 1


def test_remove_now_spares_what_is_held_and_waits_for_the_commit(storage, run, settings):
    settings.TOOLSNODE_ATTACHMENT_GRACE_SECONDS = 3600
    held, free = held_by(run), store(b"free", "free.txt")
    with transaction.atomic():
        removal.remove_now([free.id])
        transaction.set_rollback(True)
    assert len(storage.files()) == 2
    assert removal.remove_now([held.id, free.id]) == 1
    put_derived(free, "page", b"from a request that was under way")
    assert storage.files() == [storage.path(held.id)]


@on_a_folder
def test_bytes_that_could_not_be_deleted_are_deleted_later(storage, settings, tmp_path):
    attachment = store(b"text", "a.txt")
    use_storage(settings, tmp_path / "not mounted")
    with pytest.raises(StorageUnavailable):
        removal.remove_now([attachment.id])
    use_storage(settings, storage.url)
    removal.remove_some_unused()
    assert storage.files() == []


@on_a_folder
def test_a_link_that_races_several_removers_either_keeps_its_file_or_is_refused(storage, run):
    def at_once(action):
        barrier.wait()
        with suppress(IntegrityError):
            action()
        connections.close_all()

    def link():
        with transaction.atomic():
            RunAttachment.objects.create(run_id=run, attachment=attachment)

    barrier = threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(15):
            attachment = store(b"text", "a.txt")
            list(pool.map(at_once, [link, removal.remove_unused, removal.remove_unused]))
    linked = RunAttachment.objects.values_list("attachment", flat=True)
    assert storage.files() == sorted(map(storage.path, linked))


def test_a_database_that_does_not_know_the_files_deletes_none(storage, run):
    stranger = store(b"another database's", "a.txt")
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM engine_attachment")
    StorageState.objects.all().delete()
    assert removal.remove_unused() == 0
    store(b"its own", "b.txt")
    assert (removal.remove_unused(), storage.files()) == (1, [storage.path(stranger.id)])


def test_a_copy_of_the_database_deletes_nothing_until_the_original_has_been_gone_a_day(
    storage, run, monkeypatch, caplog
):
    held_by(run)
    removal.remove_some_unused()
    store(b"the original may have linked this since", "a.txt")
    monkeypatch.setattr(storage_identity, "actual_identity", lambda: "a restored copy")
    assert (removal.remove_unused(), "another database" in caplog.text) == (0, True)
    later = clock.now() + 25 * 3600
    monkeypatch.setattr(clock, "now", lambda: later)
    assert removal.remove_unused() == 1

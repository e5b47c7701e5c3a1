from io import BytesIO

import pytest

from engine.attachments import copying
from engine.attachments.backends import configured_backend
from engine.attachments.removal import remove_now
from engine.attachments.storage import read_range, store
from engine.attachments.storage_errors import MissingBytes, StorageUnavailable, WrongStorage
from engine.core.errors import ToolsNodeError
from tests.support.storage import use_storage
from toolsnode_site.operations.moving_attachments import backend_at

on_a_folder = pytest.mark.parametrize("storage", ["folder"], indirect=True)


def contents(storage):
    return sorted(path.read_bytes() for path in storage.files())


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_a_move_goes_on_where_it_stopped_and_replaces_a_bad_copy(storage, new_storage, settings, kind):
    done, spoilt, _ = (store(data, "a.txt") for data in (b"one", b"two", b""))
    source, target = configured_backend(), new_storage(kind)
    use_storage(settings, target.url)
    configured_backend().save(done.key, BytesIO(b"one"))
    configured_backend().save(spoilt.key, BytesIO(b"TWO"))
    with pytest.raises(WrongStorage):
        store(b"early", "a.txt")
    assert copying.move_from(source, allow_missing=False).counts() == {
        "copied": 2,
        "present": 1,
        "missing": 0,
    }
    assert contents(target) == contents(storage) == [b"", b"one", b"two"]
    assert b"".join(read_range(store(b"new", "a.txt"), 0, 3)) == b"new"


@on_a_folder
def test_a_lost_storage_is_replaced_only_when_that_is_asked_for(storage, new_storage, settings):
    lost = store(b"text", "lost.txt")
    use_storage(settings, new_storage("folder").url)
    with pytest.raises(ToolsNodeError, match=r"1, such as 'lost\.txt'.*--allow-missing"):
        copying.move_from(configured_backend(), allow_missing=False)
    with pytest.raises(WrongStorage):
        read_range(lost, 0, 4)
    assert copying.move_from(configured_backend(), allow_missing=True).missing == [lost]
    with pytest.raises(MissingBytes):
        read_range(lost, 0, 4)


@on_a_folder
def test_a_write_that_a_move_overtakes_is_refused(storage, new_storage, settings, monkeypatch):
    store(b"first", "a.txt")
    source, save = configured_backend(), configured_backend().save

    def overtaken(name, content):
        use_storage(settings, new_storage("folder").url)
        copying.move_from(source, allow_missing=False)
        save(name, content)

    monkeypatch.setattr(source, "save", overtaken)
    with pytest.raises(StorageUnavailable, match="moved meanwhile"):
        store(b"second", "b.txt")


@on_a_folder
def test_a_backup_adds_what_is_new_and_keeps_what_was_removed(storage, new_storage):
    backup, removed, _ = new_storage("folder"), store(b"removed", "a.txt"), store(b"kept", "b.txt")
    copying.back_up(backend_at(backup.url, ""))
    remove_now([removed.id])
    store(b"new", "c.txt")
    assert copying.back_up(backend_at(backup.url, "")).counts() == {"copied": 1, "present": 1, "missing": 0}
    assert contents(backup) == [b"kept", b"new", b"removed"]

"""Announcing live updates from a command."""

import threading

from engine.runtime import live


def test_the_channel_layer_is_imported_before_a_thread_could_be_cut_off_in_it(settings, monkeypatch):
    settings.TOOLSNODE_CLUSTER, threads = True, []
    monkeypatch.setattr(live._Hub, "current", None)
    monkeypatch.setattr(live, "get_channel_layer", lambda: threads.append(threading.current_thread()))
    monkeypatch.setattr(threading.Thread, "start", lambda thread: threads.append(thread.name))
    live._Announcer()._loop().close()
    assert threads == [threading.current_thread(), "announcer"]

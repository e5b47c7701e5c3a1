"""What publishing asks the `review` app about queues."""

from collections.abc import Callable, Collection

from engine.hooks.review import Hook

staffed: Hook[Callable[[Collection[str]], set[str]]] = Hook()
"""Gives those of the named queues that have a member who may decide tasks."""

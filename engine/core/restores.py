"""In a restored database, a `once` step that looks uncalled may have been called after the backup."""

from engine.core.answers import Answer, answer_step
from engine.core.pausing import waits_after_restore
from engine.core.safeguards import UNCONFIRMED
from engine.core.states import Action
from engine.core.tree import Tree


def release_restored(tree: Tree, now: float, by: str) -> None:
    """Takes a person's word that the run made no `once` call after the backup, and lets it go on."""
    for slot in [each for each in tree.slots.values() if waits_after_restore(each.step)]:
        answer_step(tree, slot, Answer(Action.RETRY, by=by), now, UNCONFIRMED)
    tree.run.restored = False

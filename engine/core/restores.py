"""In a restored database, a `once` step that looks uncalled may have been called after the backup."""

from engine.core.answers import Answer, answer_step
from engine.core.pausing import waits_after_restore
from engine.core.safeguards import UNCONFIRMED
from engine.core.states import Action
from engine.core.tree import Tree


def release_restored(tree: Tree, now: float, by: str) -> bool:
    """Takes a person's word that the run made no `once` call after the backup, and lets it go on.

    A run that waits for any other answer keeps its mark, and this returns False. That answer may have been
    given after the backup, and the `once` step behind it has not yet asked anybody what happened.
    """
    for slot in [each for each in tree.slots.values() if waits_after_restore(each.step)]:
        answer_step(tree, slot, Answer(Action.RETRY, by=by), now, UNCONFIRMED)
    tree.run.restored = any(slot.step.question for slot in tree.slots.values())
    return not tree.run.restored

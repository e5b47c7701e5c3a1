"""In a restored database, a `once` step that looks uncalled may have been called after the backup."""

from engine.core.scheduling.answers import Answer, answer_step
from engine.core.scheduling.pausing import waits_after_restore
from engine.core.scheduling.safeguards import UNCONFIRMED
from engine.core.scheduling.tree import Tree
from engine.core.states import Action, WaitKind

_ANSWERS = (WaitKind.PERSON, WaitKind.EVENT)


def release_restored(tree: Tree, now: float, by: str) -> bool:
    """Takes a person's word that the run made no `once` call after the backup, and lets it go on.

    A run that waits for any other answer, or for an event, keeps its mark, and this returns False. That may
    have come after the backup, and the `once` step behind it has not yet asked anybody what happened.
    """
    for tree_node in [each for each in tree.root.within() if waits_after_restore(each.step)]:
        answer_step(tree, tree_node, Answer(Action.RETRY, by=by), now, UNCONFIRMED)
    tree.run.restored = any(each.step.waits_for in _ANSWERS for each in tree.root.within())
    return not tree.run.restored

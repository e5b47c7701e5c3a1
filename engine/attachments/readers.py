"""Who may read an attachment, and who may upload one."""

from collections.abc import Collection, Iterator
from typing import IO, Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from engine import access
from engine.actors import SYSTEM, Actor, ScopedToken
from engine.attachments.storage import store
from engine.core.errors import Forbidden, NotFound
from engine.hooks import review
from engine.models import Attachment, Example, RunAttachment

_IDS_A_QUERY = 2000


def upload(user: Actor, file: IO[Any] | bytes, name: str) -> Attachment:
    """Stores a file, which only this user may read until a run or a task holds it."""
    if isinstance(user, ScopedToken):
        return _upload_by_token(user, file, name)
    if not (access.is_operator(user) or review.task_access.get().may_decide(user)):
        raise Forbidden(_("Your role may not upload files."))
    return store(file, name, uploaded_by_id=user.pk)


def _upload_by_token(token: ScopedToken, file: IO[Any] | bytes, name: str) -> Attachment:
    if not token.flows:
        raise Forbidden("This token may start no flow, and so may not upload files.")
    attachment = store(file, name, uploaded_by_id=token.pk)
    attachment.uploaded_by_token = token.key
    attachment.save(update_fields=["uploaded_by_token"])
    return attachment


def readable_attachment(user: Actor, id: UUID | str) -> Attachment:
    """The attachment, or `NotFound`, also where it exists but is not the user's to read."""
    if found := readable_attachments(user, [str(id)]):
        return found[0]
    raise NotFound(f"There is no attachment {id}.")


def readable_attachments(user: Actor, ids: Collection[str]) -> list[Attachment]:
    """Those that the user uploaded, or can see in a run, a task or an example that holds them."""
    links = RunAttachment.objects.filter(attachment=OuterRef("pk"))
    if isinstance(user, ScopedToken):
        own = Q(uploaded_by_token=user.key) | Q(Exists(links.filter(run__token_run__token=user.key)))
        return [each for page in in_pages(ids) for each in Attachment.objects.filter(own, id__in=page)]
    if user.pk is None and user is not SYSTEM:  # A guest is not the uploader of the files that have none.
        return []
    at_once = Q(uploaded_by=user.pk)
    if user.has_perm(access.READ_RUNS):
        at_once |= Q(Exists(links))
    if access.is_operator(user) and user.has_perm("engine.change_exampleset"):
        at_once |= Q(Exists(Example.objects.filter(document=OuterRef("pk"))))
    readable: list[Attachment] = []
    for page in in_pages(ids):
        others = []
        for each in Attachment.objects.filter(id__in=page).annotate(is_readable=at_once):
            if user is SYSTEM or each.is_readable:
                readable.append(each)
            else:
                others.append(each)
        if others:
            readable += review.task_access.get().shown_attachments(user, others)
    return readable


def in_pages(ids: Collection[Any]) -> Iterator[list[Any]]:
    """The ids in order, as many at a time as a query takes."""
    ordered = sorted(ids)
    return (ordered[start : start + _IDS_A_QUERY] for start in range(0, len(ordered), _IDS_A_QUERY))

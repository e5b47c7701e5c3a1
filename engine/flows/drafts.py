"""Saving, publishing and rolling back from the editor. Nothing is replaced that its user has not seen."""

import secrets
from dataclasses import dataclass

from django.db import transaction
from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor, user_of
from engine.core.definition.plan import Plan
from engine.core.definition.sections import LONGEST_NAME
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import Conflict, Fault, InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.flows.versions import as_yaml, check_flow, publish_flow
from engine.models import Flow, FlowDraft, FlowVersion


@dataclass(frozen=True)
class EditorState:
    """What an editor was opened on, or last saved: a flow, a draft and its stamp, and a version."""

    flow: int | None = None
    draft: int | None = None
    stamp: str = ""
    base: int | None = None


class EditConflict(Conflict):
    """Someone saved or published in the meantime. Repeating the request with `seen` replaces that."""

    def __init__(self, theirs: FlowDraft | FlowVersion, seen: EditorState) -> None:
        super().__init__(_("Someone else changed this flow while you were editing."))
        self.theirs, self.seen = theirs, seen


def check_draft(source: str, flow: Flow | None) -> tuple[Plan | None, tuple[Fault, ...]]:
    """The text's plan, if it has one, and why it cannot be published as this flow, or as a new one."""
    name, faults = _name_in(source), []
    if flow and name and name != flow.name:
        message = _("A flow cannot be renamed. Keep the name '%s', or add a new flow.") % flow.name
        faults = YamlSource(source).locate([Fault(("name",), message)])
    elif not flow and name and Flow.objects.filter(name=name).exists():
        faults = YamlSource(source).locate([_taken(name)])
    try:
        return check_flow(source), tuple(faults)
    except InvalidInput as error:
        return None, (*faults, *error.faults)


def faults_of(source: str, flow: Flow | None) -> tuple[Fault, ...]:
    return check_draft(source, flow)[1]


def save_draft(source: str, seen: EditorState, *, user: Actor) -> EditorState:
    """Saves the text, even if it has faults."""
    access.require(user, access.PUBLISH_FLOWS)
    if len(source) > LIMITS.max_value_bytes:
        raise TooLarge(Fault((), f"The definition is over {LIMITS.describe('max_value_bytes')}."))
    name = _name_in(source)
    with transaction.atomic():
        flow, draft = _locked(seen)
        draft = draft or FlowDraft(flow=flow)
        draft.name = flow.name if flow else name or draft.name
        draft.base = FlowVersion.objects.filter(flow=flow, pk=seen.base or 0).first()
        draft.source, draft.saved_by, draft.stamp = source, user_of(user), secrets.token_hex(16)
        draft.save()
    return EditorState(draft.flow_id, draft.pk, draft.stamp, draft.base_id)


def discard_draft(seen: EditorState, *, user: Actor) -> None:
    access.require(user, access.PUBLISH_FLOWS)
    with transaction.atomic():
        if draft := _locked(seen)[1]:
            draft.delete()


def publish_draft(source: str, seen: EditorState, *, user: Actor, note: str = "") -> FlowVersion:
    """Publishes the text, even if only its comments are new, and removes the draft."""
    access.require(user, access.PUBLISH_FLOWS)
    with transaction.atomic():
        flow, draft = _locked(seen)
        if faults := faults_of(source, flow):
            raise InvalidInput(*faults)
        if flow:
            _require_current(flow, seen)
        version = publish_flow(source, user=user, note=note, by_text=True)
        if not flow and (version.number > 1 or version.published_by_id != user.pk):
            raise InvalidInput(_taken(version.flow.name))  # Another admin took the name just now.
        if draft:
            draft.delete()
    return version


def roll_back(version: FlowVersion, current: int | None, *, user: Actor) -> FlowVersion:
    """Publishes an earlier version's text as a new version, if `current` still is the current one."""
    with transaction.atomic():
        flow = Flow.objects.select_for_update(no_key=True).get(pk=version.flow_id)
        _require_current(flow, EditorState(flow.pk, base=current))
        note = _("Rolled back to version %d.") % version.number
        return publish_flow(
            as_yaml(version), name=flow.name, user=user, note=note, by_text=True, restoring=True
        )


def _locked(seen: EditorState) -> tuple[Flow | None, FlowDraft | None]:
    flow = Flow.objects.select_for_update(no_key=True).filter(pk=seen.flow or 0).first()
    drafts = FlowDraft.objects.select_for_update().filter(flow=flow)
    draft = (drafts if flow else drafts.filter(pk=seen.draft or 0)).first()
    if draft and draft.stamp != seen.stamp:
        raise EditConflict(draft, EditorState(seen.flow, draft.pk, draft.stamp, seen.base))
    return flow, draft


def _require_current(flow: Flow, seen: EditorState) -> None:
    if flow.current and flow.current_id != seen.base:
        raise EditConflict(flow.current, EditorState(seen.flow, seen.draft, seen.stamp, flow.current_id))


def _name_in(source: str) -> str:
    try:
        definition = YamlSource(source).value
    except InvalidInput:
        return ""
    name = definition.get("name") if isinstance(definition, dict) else None
    return name[:LONGEST_NAME] if isinstance(name, str) and name.isprintable() else ""


def _taken(name: str) -> Fault:
    message = _("There is already a flow called '%s'. Edit that one, or choose another name.")
    return Fault(("name",), message % name)

"""All that the page of one task shows, and the forms that answer it."""

import logging
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.core.attachments import is_reference
from engine.core.definition.file_references import File, documents_in
from engine.core.definition.input_forms import with_form
from engine.core.definition.offers import with_parameters
from engine.core.definition.schema_shape import Shape
from engine.core.definition.sections import Review
from engine.core.scheduling.answers import rejection_skips
from engine.core.scheduling.containers import container_kind
from engine.core.states import ENDED, Reason
from engine.core.values import JsonObject
from engine.runs import RunView, StepView
from review.models import Task
from review.tasks.access import manages
from review.tasks.call import CallDescription, call_of
from review.tasks.deciding import editable_fields
from review.tasks.earlier_answers import earlier_answers
from review.tasks.summary import documents_of, look_up
from review.tasks.words import answer_word, field_label, ranked_answers
from review.web.agent_context import AgentContext, agent_context
from review.web.exchange import EarlierAnswer, exchange_before
from review.web.forms.editor import Editor
from review.web.forms.evidence import evidence_keys, has_sources, unsure_fields

logger = logging.getLogger(__name__)

_MOST_LEADING = 8
_MOST_HITS = 200
_MOST_DOCUMENTS = 50
_MOST_RUNNERS_UP = 4
_MOST_UNSURE = 4
_LOW_CONFIDENCE = 0.8
"""Where the node has no threshold, or the reviewer may not know it."""


class TaskDetail:
    def __init__(self, task: Task, user: Actor) -> None:
        self.task = task
        self.view = RunView(run, user) if (run := task.kept_run) else None
        self.run = self.view.run if self.view else None
        # A rerun can take a step away, such as an item of a map, and leave its closed task behind.
        self.step = self.view.find(task.step) if self.view else None
        self.node = with_form(self.step.node, task.input) if self.step else None
        self.policy = self.node.review.policy if self.node and self.node.review else Review()
        self.editable = editable_fields(self.node, user) if self.node else []
        self.for_operator = manages(user)
        self.reason = task.reason_for(self.for_operator)
        self.part = "input" if task.is_approval else "output"
        """What an edit changes."""

    @cached_property
    def upstream(self) -> dict[str, StepView]:
        """The ancestors. Their outputs may be large, so each is read when it is used, and not kept."""
        return self.view.upstream(self.task.step) if self.view and self.step else {}

    @property
    def earlier(self) -> list[StepView]:
        """The ancestors, the latest first. An agent's earlier turns are shown as its conversation instead."""
        turns = self.agent.agent.name if self.agent else None
        return [step for step in reversed(self.upstream.values()) if turns is None or step.parent != turns]

    @cached_property
    def agent(self) -> AgentContext | None:
        return agent_context(self.view, self.task) if self.view and self.step else None

    @property
    def title(self) -> str:
        """The step's name. That of an agent's call has only numbers, so its node's path says more."""
        return self.task.node if self.agent and not self.agent.is_own_task else self.task.step

    @cached_property
    def exchange(self) -> list[EarlierAnswer]:
        return exchange_before(self.task, earlier_answers([self.task]).get(self.task, []))

    @property
    def threshold(self) -> float | None:
        """On an audited node, it would tell reviewers which steps were drawn."""
        if self.reason == Reason.WITHDRAWN:
            return None
        return self.policy.below if self.for_operator or not self.policy.audit else None

    @cached_property
    def call(self) -> CallDescription:
        if not self.step:
            return CallDescription(name=self.task.step)
        # An approval comes before any call, though its step may have gone on to the fallback since.
        fell_back = self.step.fell_back and not self.task.is_approval
        return call_of(self.step.node, self.task.input, fell_back=fell_back)

    @property
    def is_about_call(self) -> bool:
        return self.reason in (Reason.APPROVAL, Reason.UNKNOWN_OUTCOME)

    @cached_property
    def unsure(self) -> dict[str, float]:
        threshold = _LOW_CONFIDENCE if self.threshold is None else self.threshold
        return unsure_fields(self.task.output or {}, threshold)

    @property
    def least_sure(self) -> list[tuple[str, float]]:
        """The unsure fields by their labels, unless the answer has only one field or they lead the form."""
        output = self.task.output or {}
        if not self.unsure or len(output["confidence_by_field"]) < 2 or has_sources(output):
            return []
        shape = Shape.of(self.node.output_schema.source if self.node and self.node.output_schema else None)
        first = [each for each in self.unsure.items() if each[0] in output][:_MOST_UNSURE]
        return [(field_label(name, shape.child(name)), share) for name, share in first]

    @property
    def may_edit_input(self) -> bool:
        return self.editable != []

    @cached_property
    def downstream(self) -> list[str]:
        return self.view.downstream(self.task.step) if self.view and self.step else []

    @cached_property
    def lead(self) -> JsonObject:
        """The values that the node's `review.lead` names."""
        task, run_input = self.task, self.run.input if self.run else {}
        scope = {"input": run_input | (task.input or {}), "output": task.output}
        named = {path.partition(".")[0] for path in self.policy.lead} - scope.keys()
        scope |= {name: step.output for name, step in self.upstream.items() if name in named}
        found = {}
        for path in self.policy.lead:
            with suppress(LookupError):
                found[path.removeprefix("input.")] = look_up(scope, path)
        return found

    @cached_property
    def content(self) -> JsonObject:
        """What to read first, by name: the `lead`, or else the input."""
        task, run_input, found = self.task, self.run.input if self.run else {}, self.lead
        if self.agent:  # The conversation says what was asked.
            return found
        # An approval's own input is its form, so it leads with what the run was asked to do.
        given = {name: value for name, value in (task.input or {}).items() if name not in self.call.unused}
        if self.step and self.node is not self.step.node:  # The form shows these, and its heading the prompt.
            return found or {
                name: given[name] for name in given if name not in ("schema", "proposal", "prompt")
            }
        return found or (None if task.is_approval else given) or run_input

    @property
    def leading(self) -> list[tuple[str, Any, bool]]:
        """The first of the content: name, value, and whether that is text. The viewer has the documents."""
        others = (each for each in self.content.items() if not self._is_in_viewer(each[1]))
        first = islice(others, _MOST_LEADING)
        return [(name, value, isinstance(value, str) and bool(value)) for name, value in first]

    @property
    def hits(self) -> list[str]:
        """The words that this step or an earlier one found, as `keywords` reports them."""
        lists = [*(hits for hits, _documents in self._found_upstream), (self.task.output or {}).get("hits")]
        words = (word for each in lists if isinstance(each, list) for word in each if isinstance(word, str))
        return list(dict.fromkeys(words))[:_MOST_HITS]

    @cached_property
    def documents(self) -> list[File]:
        """The PDFs and images to show beside the form: the step's own, or else the nearest before it."""
        earlier = (each for _hits, documents in reversed(self._found_upstream) for each in documents)
        found = (
            list(documents_of(self.task.input, self.content))
            or list(earlier)
            or list(documents_in(self.run.input if self.run else None))
        )
        return list({each.id: each for each in found}.values())[:_MOST_DOCUMENTS]

    @property
    def label(self) -> str:
        output: JsonObject = self.task.output or {}
        return answer_word(output["label"]) if "label" in output else ""

    @property
    def runners_up(self) -> list[tuple[str, float | None]]:
        ranked = [(answer_word(label), share) for label, share in ranked_answers(self.task.output or {})]
        return [each for each in ranked if each[0] != self.label][:_MOST_RUNNERS_UP]

    @property
    def run_has_ended(self) -> bool:
        return self.run is not None and self.run.status in ENDED

    @cached_property
    def repeats(self) -> list[str]:
        """The steps whose finished `once` calls a retry may make again.

        An operator is asked about those that another input would repeat too, so as to be able to confirm.
        """
        if not (self.view and self.step):
            return []
        return self.view.retry_repeats(self.step, new_input=self.for_operator)

    @cached_property
    def rejection(self) -> tuple[str, str]:
        """The name of the reject button, and what it does."""
        if self.run_has_ended:
            return _("It did not happen"), _("The step fails as rejected. The run has already ended.")
        if self.node and rejection_skips(self.node, self.task.reason):
            name = _("Decline this call") if self.task.is_approval else _("Go on without this step")
            return name, _("The step is skipped, and so are those that need it. The rest of the run goes on.")
        if self.agent and not self.agent.is_own_task and self._run_survives_failure():
            name = _("Decline this call") if self.task.is_approval else _("Go on without this step")
            return name, _("The agent goes on without it, and is told your comment, but not your name.")
        if self._run_survives_failure():
            name = _("Decline this call") if self.task.is_approval else _("Go on without this step")
            return name, _("The step fails as rejected, and the run goes on without its result.")
        name = _("Decline and stop this run") if self.task.is_approval else _("Stop this run")
        return name, _("The step fails as rejected. The whole run stops, and its other open tasks close.")

    def editor(self, part: str) -> Editor:
        node = self.node
        schema = node and (node.input_schema if part == "input" else node.output_schema)
        source = schema.source if schema else None
        if part == "input":
            # A retry goes to the node's own tool, even if the task is about its fallback.
            unused = call_of(node, None).unused if node else ()
            if node and node.offer and node.offer.parameters:
                source = with_parameters(source, node.offer.parameters.source)
            return Editor(part, source, self.task.input or {}, editable=self.editable, unused=unused)
        shown_above = ("messages",) if node and node.agent else ()
        return Editor(
            part,
            source,
            self.task.output,
            offered=self._offered(),
            unsure=self.unsure,
            unused=(*shown_above, *evidence_keys(self.task.output)),
        )

    @cached_property
    def _found_upstream(self) -> list[tuple[Any, list[File]]]:
        """Each ancestor's `hits` and documents, taken together so that a large output is read once."""
        outputs = (step.output or {} for step in self.upstream.values())
        return [(each.get("hits"), list(documents_in(each))) for each in outputs]

    def _is_in_viewer(self, value: Any) -> bool:
        shown = {each.id for each in self.documents}
        items = value if isinstance(value, list) and value else [value]
        return all(is_reference(each) and each["attachment"] in shown for each in items)

    def _offered(self) -> dict[str, list[Any]]:
        if not (use := self.node and self.node.use):
            return {}
        try:
            return use.tool.choices_for(use.config)
        except Exception:
            # The task may be here because the tool is broken, and must still be answerable.
            logger.exception("The tool '%s' could not list its choices.", use.tool.name)
            return {}

    def _run_survives_failure(self) -> bool:
        if not self.view:
            return False
        step = self.step
        while step and step.parent and (parent := self.view.find(step.parent)):
            if container_kind(parent.node).tolerates_failure(parent.node, step.node):
                return True
            step = parent
        return bool(step and self.view.plan.tolerates_failure_of(step.node.name))

"""The sections of a node's panel that are the same for every tool: their keys, words and types."""

from django.utils.translation import gettext as _

from engine.core.definition.sections import ROUTING_KEYS
from engine.core.values import JsonObject

Fields = dict[tuple[str, ...], JsonObject]
AFTER_THE_CALL = {("review", "when"), ("review", "prompt"), ("loop", "until"), ("loop", "next")}
AFTER_THE_CALL |= {("review", key) for key in ROUTING_KEYS}
"""The expressions that can read the node's own output."""
EXPRESSIONS = {("when",), ("map",), ("review", "before"), ("fallback", "output"), *AFTER_THE_CALL}


def policy_sections() -> dict[str, tuple[str, Fields]]:
    return {
        "when": (_("Condition and map"), _when()),
        "loop": (_("Loop"), _loop()),
        "review": (_("Review"), _review()),
        "routing": (_("Who decides"), _routing()),
        "retry": (_("Retry and timeout"), _retry()),
        "cache": (_("Cache and rate limit"), _cache()),
        "more": (_("More"), _more()),
    }


def _field(kind: str, title: str, description: str = "", **more: object) -> JsonObject:
    return {"type": kind, "title": title, "description": description, **more}


def _when() -> Fields:
    return {
        ("when",): _field("any", _("Run only when"), _("Otherwise the node is skipped.")),
        ("map",): _field("any", _("Run for each item of"), _("A list. Inputs can then read item and index.")),
        ("concurrency",): _field("integer", _("Items at a time"), default=100),
    }


def _loop() -> Fields:
    fields = {
        "until": _field(
            "any", _("Repeat until"), _("A rule that is read after each round, such as {{ output.ok }}.")
        ),
        "max": _field("integer", _("Most rounds"), _("Every loop needs this limit.")),
        "next": _field(
            "object",
            _("Input of the next round"),
            _('The fields that change, such as {"text": "{{ output.text }}"}.'),
        ),
        "on_max": _field(
            "string",
            _("When the rounds run out"),
            _("Fail, accept the last result, or have a person review it."),
            enum=["fail", "accept", "review"],
            default="fail",
        ),
    }
    return {("loop", key): field for key, field in fields.items()}


def _review() -> Fields:
    words = {"type": "string"}
    fields = {
        "before": _field(
            "any",
            _("Ask for approval before the call"),
            _("true, false, or a rule such as {{ input.total > 1000 }}."),
            default=False,
        ),
        "below": _field("number", _("Ask when confidence is below"), _("From 0 to 1, such as 0.8.")),
        "when": _field(
            "any", _("Ask when"), _("A rule that is read after the call, on the output of this node.")
        ),
        "prompt": _field("string", _("Question")),
        "lead": _field("array", _("Show first"), _("Paths such as input.text."), items=words),
        "on_error": _field(
            "boolean", _("Ask when the step fails"), _("Yes, once anything here or in “Who decides” is set.")
        ),
        "editable": _field("array", _("Input fields that a reviewer may change"), items=words),
        "audit": _field("number", _("Share to audit at random"), default=0),
        "agree_on": _field("array", _("Output fields that count toward agreement"), items=words),
        "reuse": _field("boolean", _("Reuse a past decision on the same input"), default=False),
        "on_reject": _field(
            "string",
            _("When it is rejected"),
            _("Fail, or skip this node and go on."),
            enum=["fail", "skip"],
            default="fail",
        ),
    }
    return {("review", key): field for key, field in fields.items()}


def _routing() -> Fields:
    fields = {
        "queue": _field("string", _("Queue"), default="default"),
        "assignee": _field("string", _("Keep for"), _("A user name.")),
        "guest": _field("string", _("Guest"), _("An email address. That person needs no account.")),
        "exclude_deciders_of": _field(
            "array", _("Exclude whoever decided"), _("Names of earlier nodes."), items={"type": "string"}
        ),
        "quorum": _field("integer", _("People who must agree"), default=1),
        "priority": _field("integer", _("Priority"), default=0),
        "deadline": _field("number", _("Deadline, in seconds")),
        "on_deadline": _field("any", _("At the deadline"), _('accept, reject, or {"escalate": "QUEUE"}')),
    }
    return {("review", key): field for key, field in fields.items()}


def _retry() -> Fields:
    return {
        ("retry", "attempts"): _field("integer", _("Attempts in all"), default=1),
        ("retry", "backoff"): _field("number", _("First delay, in seconds"), default=1),
        ("timeout",): _field("number", _("Timeout, in seconds"), default=300),
        ("fallback", "output"): _field(
            "object", _("Fallback output"), _("Used when the attempts are spent.")
        ),
    }


def _cache() -> Fields:
    return {
        ("cache", "ttl"): _field(
            "number", _("Keep results for, in seconds"), _("For tools without effects.")
        ),
        ("rate_limit",): _field("string", _("Rate limit"), _("Such as 10/second, over all workers.")),
    }


def _more() -> Fields:
    return {
        ("description",): _field("string", _("Description")),
        ("output_schema",): _field(
            "object", _("Output schema"), _("JSON Schema. It shapes the review form.")
        ),
        ("middleware",): _field("array", _("Middleware")),
    }

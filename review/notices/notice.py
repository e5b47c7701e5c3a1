"""A notice, and its form for each kind of channel."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from engine import outbox
from engine.core.values import JsonObject
from review.notices.models import Channel


@dataclass(frozen=True)
class Line:
    text: str
    path: str = ""
    """The page of this site that the line links to."""


@dataclass(frozen=True, kw_only=True)
class Notice:
    """All of its text is plain, and is escaped as each channel needs."""

    event: str
    title: str
    lines: Sequence[Line] = ()
    data: JsonObject = field(default_factory=dict)
    """What a webhook gets beside the title."""


def notify(queue: str, notice: Notice) -> None:
    """Sends the notice to each of the queue's enabled channels, if and when the transaction commits."""
    post(Channel.objects.filter(queue=queue, enabled=True), notice)


def post(channels: Iterable[Channel], notice: Notice, *, sources: JsonObject | None = None) -> None:
    messages = [(channel, notice.event, body_for(channel, notice)) for channel in channels]
    outbox.enqueue(messages, sources=sources)


def body_for(channel: Channel, notice: Notice) -> JsonObject:
    if channel.kind == Channel.Kind.EMAIL:
        parts = [_flat(notice.title), *map(_email_line, notice.lines)]
        return {"subject": parts[0], "body": "\n\n".join(parts) + "\n"}
    if channel.kind == Channel.Kind.SLACK:
        parts = [f"*{_escaped(notice.title)}*", *map(_slack_line, notice.lines)]
        # Verbatim keeps Slack from making mentions and links of plain words.
        blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": p, "verbatim": True}} for p in parts]
        return {"text": "\n".join(parts), "blocks": blocks, "unfurl_links": False}
    return outbox.event_body(notice.event, {"queue": channel.queue_id, "title": notice.title, **notice.data})


def _email_line(line: Line) -> str:
    return _flat(line.text) + (f"\n{outbox.link(line.path)}" if line.path else "")


def _slack_line(line: Line) -> str:
    return f"<{outbox.link(line.path)}|{_escaped(line.text)}>" if line.path else _escaped(line.text)


def _escaped(text: str) -> str:
    # Look-alikes of Slack take a bare @channel for a mention, and an invisible space breaks that.
    return html.escape(_flat(text), quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")


def _flat(text: str) -> str:
    """One line, so that a user's text cannot pose as another line of the notice."""
    return " ".join(text.replace("\0", " ").split())

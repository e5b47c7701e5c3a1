"""Messages are written in the transaction that causes them, and sent after it commits, at least once."""

from engine.outbox.messages import enqueue, event_body, link, replace, send_again

__all__ = ["enqueue", "event_body", "link", "replace", "send_again"]

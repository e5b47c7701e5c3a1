"""What an event is made of, and how the `event` tool asks for one and is given it."""

from dataclasses import dataclass

from engine.core.errors import Deferred, Fault, InvalidInput
from engine.core.values import digest, encode, type_name

EVENT_NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_.:/-]*$"
LONGEST_EVENT_NAME = 100
LONGEST_KEY = 255

EVENT_DATA = "event_data"
"""The key of `context.memo` that is set when a wait ends: the event's data as JSON text, or None for none."""


@dataclass(frozen=True, slots=True)
class WantedEvent:
    name: str
    key: str
    seconds: float | None
    """For how long to wait. None is for ever."""


class EventNeeded(Deferred):
    """Puts the attempt off until the event has come or the time is up. It then resumes with `EVENT_DATA`."""

    def __init__(self, wanted: WantedEvent) -> None:
        super().__init__(0)
        self.wanted = wanted


def key_as_text(key: object, *path: str | int) -> str:
    """The form in which keys are compared, so that 1234, 1234.0 and "1234" are one key."""
    if isinstance(key, bool) or not isinstance(key, str | int | float):
        raise InvalidInput(Fault(path, f"It must be text or a number, not {type_name(key)}."))
    encode(key, *path)
    text = str(int(key) if isinstance(key, float) and key.is_integer() else key)
    if not 0 < len(text) <= LONGEST_KEY:
        raise InvalidInput(Fault(path, f"It must have 1 to {LONGEST_KEY} characters, and has {len(text):,}."))
    return text


def match_digest(name: str, key: str) -> str:
    """Equal for an event and a wait that match. Digests are stored, so this must never change."""
    return digest([name, key])

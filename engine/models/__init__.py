"""The engine's tables. The rules for changing them are in the packages that write them."""

from engine.models.attachments import Attachment, EventAttachment, RunAttachment, ScheduleAttachment
from engine.models.audit_log import AuditEntry
from engine.models.drafts import FlowDraft
from engine.models.events import Event, EventWait, TakenEvent
from engine.models.examples import Example, ExampleSet, TextVector, TrainedModel
from engine.models.flows import Flow, FlowVersion
from engine.models.layers import AttemptTally, CachedOutput, Gate, Slot, Turn
from engine.models.metric_snapshots import MeterReading
from engine.models.outbox import Lane, Message
from engine.models.requirements import Requirement
from engine.models.runs import EarlierResult, Run, Step
from engine.models.starts import StartedFile, StartKey
from engine.models.storage import StorageState, UnusedFolder
from engine.models.subjects import PrunedAttachment, PrunedEventKey, RunSubject
from engine.models.thresholds import WithdrawnThreshold
from engine.models.token_runs import TokenRun
from engine.models.triggers import Callback, InboundWebhook, Schedule
from engine.models.uploads import Upload, UploadAttachment, UploadBlock, UploadPiece

__all__ = [
    "Attachment",
    "AttemptTally",
    "AuditEntry",
    "CachedOutput",
    "Callback",
    "EarlierResult",
    "Event",
    "EventAttachment",
    "EventWait",
    "Example",
    "ExampleSet",
    "Flow",
    "FlowDraft",
    "FlowVersion",
    "Gate",
    "InboundWebhook",
    "Lane",
    "Message",
    "MeterReading",
    "PrunedAttachment",
    "PrunedEventKey",
    "Requirement",
    "Run",
    "RunAttachment",
    "RunSubject",
    "Schedule",
    "ScheduleAttachment",
    "Slot",
    "StartKey",
    "StartedFile",
    "Step",
    "StorageState",
    "TakenEvent",
    "TextVector",
    "TokenRun",
    "TrainedModel",
    "Turn",
    "UnusedFolder",
    "Upload",
    "UploadAttachment",
    "UploadBlock",
    "UploadPiece",
    "WithdrawnThreshold",
]

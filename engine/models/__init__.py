from engine.models.drafts import FlowDraft
from engine.models.examples import Example, ExampleSet, TrainedModel
from engine.models.flows import Flow, FlowVersion
from engine.models.layers import AttemptTally, CachedOutput, Gate, Slot, Turn
from engine.models.readings import MeterReading
from engine.models.runs import Run, Step
from engine.models.uploads import Upload, UploadBlock, UploadPiece

__all__ = [
    "AttemptTally",
    "CachedOutput",
    "Example",
    "ExampleSet",
    "Flow",
    "FlowDraft",
    "FlowVersion",
    "Gate",
    "MeterReading",
    "Run",
    "Slot",
    "Step",
    "TrainedModel",
    "Turn",
    "Upload",
    "UploadBlock",
    "UploadPiece",
]

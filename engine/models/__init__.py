from engine.models.examples import Example, ExampleSet, TrainedModel
from engine.models.flows import Flow, FlowVersion
from engine.models.layers import AttemptTally, CachedOutput, Gate, Slot, Turn
from engine.models.runs import Run, Step

__all__ = [
    "AttemptTally",
    "CachedOutput",
    "Example",
    "ExampleSet",
    "Flow",
    "FlowVersion",
    "Gate",
    "Run",
    "Slot",
    "Step",
    "TrainedModel",
    "Turn",
]

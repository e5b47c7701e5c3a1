from engine.models.flows import Flow, FlowVersion
from engine.models.runs import Run, Step

__all__ = ["Flow", "FlowVersion", "Run", "Step"]

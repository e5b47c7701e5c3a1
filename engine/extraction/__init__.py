"""The small model behind `extract`, which learns to pick fields from the lines of a document."""

from engine.extraction.conversion import Converted, convert
from engine.extraction.field import Found
from engine.extraction.locating import Locator, Source, locate
from engine.extraction.model import FieldModel, Reading
from engine.extraction.training import train
from engine.extraction.values import same_value

__all__ = [
    "Converted",
    "FieldModel",
    "Found",
    "Locator",
    "Reading",
    "Source",
    "convert",
    "locate",
    "same_value",
    "train",
]

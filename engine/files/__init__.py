"""The one reader of users' tables: CSV and its kin, Excel, JSON and JSON Lines."""

from engine.files.layout import Layout
from engine.files.records import Options, Row
from engine.files.rows import read_rows

__all__ = ["Layout", "Options", "Row", "read_rows"]

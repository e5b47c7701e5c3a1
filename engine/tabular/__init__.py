"""The one reader of users' tables: CSV and its kin, Excel, JSON and JSON Lines."""

from engine.tabular.layout import Layout
from engine.tabular.records import Options, Row
from engine.tabular.rows import read_rows

__all__ = ["Layout", "Options", "Row", "read_rows"]

"""The same workloads on LangGraph, DBOS and Restate."""

"""Flows and their versions: checking, publishing, drafts, the editor, and what a worker needs to run one."""

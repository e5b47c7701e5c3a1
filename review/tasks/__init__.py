"""Queues, tasks, claims and decisions: who may do what with a task, and how an answer takes effect."""

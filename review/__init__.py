"""The review app: tasks for people, their decisions, and what is measured and learned from those."""

"""Schedules and inbound webhooks start runs, and callbacks tell of their ends."""

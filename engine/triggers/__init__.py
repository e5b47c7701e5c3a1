"""Schedules and inbound webhooks start runs, and callbacks report that runs have ended."""

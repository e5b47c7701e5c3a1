"""Flows, queues, triggers and notice channels as a folder of YAML files: `apply` and `export`."""

"""The pages of flows, runs and uploaded files."""

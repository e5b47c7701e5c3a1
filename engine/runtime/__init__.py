"""Process-level plumbing: threads, per-loop state, locks, leases, wake-ups, live updates and log formats."""

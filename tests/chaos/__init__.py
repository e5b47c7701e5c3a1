"""The chaos check. `make chaos` runs it, and docs/architecture.md says what it proves."""

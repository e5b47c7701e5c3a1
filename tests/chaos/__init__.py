"""The chaos check. `make chaos` runs it, and docs/durability.md says what it proves."""

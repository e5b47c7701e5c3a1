"""The forms of the engine's pages and of its admin."""

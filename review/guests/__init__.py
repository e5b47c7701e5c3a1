"""Links by which a person without an account answers one task."""

"""Events: posting them, delivering them to the steps that wait, and deleting those that nobody took."""

"""What the flow editor does to a definition, and shows of it. The text is its only state."""

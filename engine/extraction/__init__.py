"""The small model behind `extract`, which learns to pick fields from the lines of a document."""

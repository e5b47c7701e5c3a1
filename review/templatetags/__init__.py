"""The template tags and filters of the review, quality and learning pages."""

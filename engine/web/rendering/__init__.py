"""Turns values, differences, icons and chart geometry into HTML for the template tags."""

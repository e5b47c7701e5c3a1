"""The template tags and filters of all pages. Each module is a library for `{% load %}`."""

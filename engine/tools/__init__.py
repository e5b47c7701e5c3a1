"""The built-in tools, one a module. Modules that start with an underscore are their helpers."""

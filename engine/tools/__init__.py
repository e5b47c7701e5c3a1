"""The built-in tools, one in each module, and the `catalog` of all tools. Modules named `_*` are helpers."""

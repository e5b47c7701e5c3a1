"""The `{{ … }}` expressions of a definition: sandboxed Jinja over JSON values, with bounded work."""

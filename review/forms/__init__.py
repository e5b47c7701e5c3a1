"""Forms for JSON values: `shapes` reads a schema, `fields` lays a value out, `editor` reads it back."""

"""Forms for JSON values: `fields` lays a value out by its schema, and `editor` reads it back."""

"""The root of the HTTP API, and what all of its routes share: tokens, bodies and errors."""

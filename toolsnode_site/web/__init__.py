"""What belongs to the whole site: its routes, the home and sign-in pages, and checks on every request."""

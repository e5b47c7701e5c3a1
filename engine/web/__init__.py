"""The engine's pages, forms, sockets and API routes."""

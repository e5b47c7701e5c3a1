"""The review app's pages, forms, sockets and API routes."""

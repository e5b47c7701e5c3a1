"""Outgoing HTTP and email, with the address checks and errors that the tools and the outbox share."""

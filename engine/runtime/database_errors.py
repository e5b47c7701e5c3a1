"""The database's errors that pass, so that the same work may succeed later."""

from django.db import InterfaceError, InternalError, OperationalError

DATABASE_OUTAGE = (OperationalError, InterfaceError, InternalError)
"""It is out of reach or full. The last is raised by a standby, and for a transaction that idled too long."""

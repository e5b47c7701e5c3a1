"""Users' accounts: what each role grants, API tokens, the sign-in throttle, and their audit log entries."""

"""What higher packages and other apps register with the engine, so that it need not import them.

`commits` lets them write in the transaction that stores a run. `review` is what the engine asks about tasks.
"""

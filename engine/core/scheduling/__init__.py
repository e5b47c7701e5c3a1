"""Decides what a run does next, and what a decision, a rerun or a cancel does to it. It does no I/O.

Start with `tree` (a run's steps), `containers` (the steps with steps inside) and `scheduler` (the loop).
"""

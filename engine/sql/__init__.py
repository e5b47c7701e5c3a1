"""All of the engine's raw SQL: statements that the ORM cannot express, or is too slow to build.

Only `engine.transitions` calls the ones that write runs and steps.
"""

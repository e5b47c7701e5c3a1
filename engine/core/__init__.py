"""Tools, definitions, expressions and the scheduler. Nothing here uses Django or does I/O."""

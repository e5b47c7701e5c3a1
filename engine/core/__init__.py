"""Tools, definitions, expressions, the scheduler and the onion: no Django, and no I/O."""

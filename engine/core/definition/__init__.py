"""Flow definitions and tools: parsing a definition, checking it, and compiling it into a `Plan`."""

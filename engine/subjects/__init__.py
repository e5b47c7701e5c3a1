"""Subjects: whom each run is about, and the links by which erasure finds a run's data."""

"""Example flows, with their tools and sample data. Nothing here contacts another host."""

"""The tokens that runs use and their cost: for each run, and in total by day."""

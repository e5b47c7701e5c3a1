"""Rate limits and concurrency caps, counted in the database so that they apply across all workers."""

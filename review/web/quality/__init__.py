"""The pages and the API route for audits and certificates."""

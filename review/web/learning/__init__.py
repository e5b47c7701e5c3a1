"""The pages and the API routes for retraining, replay and revoking a decision."""

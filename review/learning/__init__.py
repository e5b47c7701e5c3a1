"""Uses of past decisions: retraining, examples for `llm`, reuse, replay and fine-tuning data.

See docs/learning.md.
"""

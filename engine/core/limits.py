"""The limits on sizes. Each field is the setting `TOOLSNODE_` + its name in capitals."""

from dataclasses import dataclass


@dataclass(slots=True)
class Limits:
    max_value_bytes: int = 4 * 1024 * 1024
    max_parsed_values: int = 3_000_000
    max_nesting: int = 64
    max_nodes: int = 1000
    max_items: int = 10_000
    max_rounds: int = 10_000
    max_turns: int = 500
    max_flow_depth: int = 8
    max_form_bytes: int = 64 * 1024
    max_form_pattern_length: int = 1000
    max_attachment_bytes: int = 256 * 1024 * 1024

    def describe(self, field: str) -> str:
        """The limit and its setting, for a refusal to end with."""
        return f"the limit of {getattr(self, field):,} (TOOLSNODE_{field.upper()})"


LIMITS = Limits()
"""The limits in force. The Django app sets them from the settings as it starts."""

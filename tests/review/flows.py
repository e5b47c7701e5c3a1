LABELS = {"type": "object", "properties": {"label": {"enum": ["ok", "spam", "abuse"]}}, "required": ["label"]}


def pausing_flow(name, *, output=None, review=None, config=None, after=None, **node):
    """first → judge → last. `judge` proposes its input with `output` on top, and pauses."""
    proposal = {"label": "ok", "confidence": 0.4} if output is None else output
    return {
        "name": name,
        "nodes": {
            "first": {"tool": "probe"},
            "judge": {
                "tool": "probe",
                "needs": ["first"],
                "config": {"output": proposal, **(config or {})},
                "review": {"below": 0.8, **(review or {})},
                **node,
            },
            "last": {"tool": "probe", **(after or {"needs": ["judge"]})},
        },
    }

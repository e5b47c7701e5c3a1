def waits(key="{{ input.order }}", name="payment", seconds=100, **keys):
    """A node that waits for an event."""
    config = {"name": name} | ({} if seconds is None else {"seconds": seconds})
    return {"tool": "event", "config": config, "input": {"key": key}, **keys}


def data(run, step="paid"):
    """What the step got, or None if it has no output."""
    output = run["steps"][step]["output"]
    return output and output["data"]

"""The workloads as ToolsNode flows."""

from benchmarks.workloads import ARMS, HOPS, IO_SECONDS, WIDTH


def hop(depth, seconds=0, **keys):
    return {
        "tool": "hop",
        "input": {"depth": f"{{{{ {depth} }}}}", **({"seconds": seconds} if seconds else {})},
        **keys,
    }


def flow(name, nodes):
    last = list(nodes)[-1]
    return {"name": name, "nodes": nodes, "output": f"{{{{ {last} }}}}"}


def line(prefix, after, durations):
    names = [f"{prefix}{index}" for index in range(len(durations))]
    return {
        name: hop(f"{before}.depth", seconds)
        for name, before, seconds in zip(names, [after, *names], durations, strict=False)
    }


def fork(name, arms, seconds=0):
    nodes = {"a": hop("input.depth", seconds)} | line("left", "a", arms[0]) | line("right", "a", arms[1])
    last = len(arms[0]) - 1
    return flow(name, nodes | {"join": hop(f"[left{last}.depth, right{last}.depth] | max", seconds)})


def diamond(name="diamond", seconds=0):
    return fork(name, [[seconds], [seconds]], seconds)


def chain(name="chain", hops=HOPS):
    return flow(name, line("n", "input", [0] * hops))


def fanout(name="fanout", width=WIDTH):
    leaves = hop("a.depth", map=f"{{{{ range({width}) }}}}", concurrency=WIDTH)
    return flow(
        name, {"a": hop("input.depth"), "m": leaves, "join": hop("m.items | map(attribute='depth') | max")}
    )


def resume(name="resume"):
    return flow(
        name, {"a": hop("input.depth"), "r": hop("a.depth", review={"when": True}), "b": hop("r.depth")}
    )


def agent():
    node = {
        "tool": "agent",
        "config": {"tools": ["hop"]},
        "input": {"prompt": '{"depth": {{ input.depth }} }'},
    }
    return {"name": "agent", "nodes": {"a": node}, "output": {"depth": "{{ a.text | int }}"}}


FLOWS = {
    "diamond": diamond(),
    "io": diamond("io", IO_SECONDS),
    "fanout": fanout(),
    "chain": chain(),
    "skew": fork("skew", ARMS),
    "agent": agent(),
    "resume": resume(),
}

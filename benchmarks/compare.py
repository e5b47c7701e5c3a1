"""ToolsNode, LangGraph, DBOS and Restate, interleaved on one machine: `make bench`."""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import over_http
from benchmarks.cluster import cluster
from benchmarks.flows import FLOWS
from benchmarks.mock_model import mock_model
from benchmarks.peers.libraries import library
from benchmarks.peers.restate_server import restate
from benchmarks.workloads import ARMS, IDLE_SECONDS, LIBRARIES, WORKLOADS

ENGINES = ("toolsnode", *LIBRARIES, "restate")
_RESUME_TARGETS = [(0.8, ["restate"]), (1, ["dbos"])]
TARGETS = {
    "diamond": [(15, LIBRARIES)],
    "diamond-http": [(1.5, ["restate"])],
    "io": [(4, LIBRARIES)],
    "fanout": [(6, LIBRARIES)],
    "chain": [(1, LIBRARIES)],
    "agent": [(3, ["langgraph"])],
    "resume": _RESUME_TARGETS,
    "resume-idle": _RESUME_TARGETS,
}
"""How many times as fast ToolsNode should be as the fastest of these peers."""


def time_over_http(engine, name):
    workload = WORKLOADS[name]
    if workload.thinking:
        over_http.time_resume(engine, workload.warm_up_runs)
        return over_http.time_resume(engine, workload.runs, workload.thinking)
    over_http.time_runs(engine, workload.flow, workload.warm_up_runs, workload.depth)
    return over_http.time_runs(engine, workload.flow, workload.runs, workload.depth)


def time_toolsnode(site, name):
    workload = WORKLOADS[name]
    if "restate" in workload.peers:
        return time_over_http(over_http.ToolsNode(site), name)
    site.time_runs(workload.flow, workload.warm_up_runs, workload.depth)
    time.sleep(IDLE_SECONDS)
    return site.time_runs(workload.flow, workload.runs, workload.depth)


def start(engine, site, peers, stack):
    """A function that times a workload on the engine."""
    if engine == "toolsnode":
        return partial(time_toolsnode, site)
    if engine == "restate":
        return partial(time_over_http, stack.enter_context(restate(peers)))
    dsn = site.postgres.create_database(engine)
    return stack.enter_context(library(peers, engine, dsn, site.env["TOOLSNODE_LLM_URL"]))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default, all: {', '.join(WORKLOADS)}")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="by default, all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=1, help="ToolsNode's; the targets are for one")
    parser.add_argument("--peers", type=Path, default="build/peers", help="where `make bench` put the peers")
    options = parser.parse_args()
    if unknown := set(options.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload {min(unknown)}: choose from {', '.join(WORKLOADS)}")
    return options


def main():
    options = parse_options()
    plan = {
        name: [each for each in options.engines if each in ("toolsnode", *WORKLOADS[name].peers)]
        for name in options.workloads or WORKLOADS
    }
    engines = [each for each in ENGINES if any(each in chosen for chosen in plan.values())]
    times = defaultdict(lambda: defaultdict(list))
    with (
        mock_model() as model,
        cluster(options.workers, TOOLSNODE_LLM_URL=model) as site,
        ExitStack() as stack,
    ):
        for flow in FLOWS.values():
            site.api().publish(flow)
        timers = {each: start(each, site, options.peers.absolute(), stack) for each in engines}
        for _ in range(options.rounds):
            for name, chosen in plan.items():
                for engine in chosen:
                    times[name][engine].append(timers[engine](name))
                print(name, {who: round(each[-1], 4) for who, each in times[name].items()}, file=sys.stderr)
    report(times, engines)


def report(times, engines):
    print(f"| Workload | {' | '.join(engines)} | Target |")
    print("| --- " * (len(engines) + 2) + "|")
    for name, by_engine in times.items():
        medians = {who: statistics.median(each) for who, each in by_engine.items()}
        cells = [f"{medians[who] * 1000:,.1f} ms" if who in medians else "" for who in engines]
        print(f"| {name} | {' | '.join(cells)} | {'; '.join(verdicts(name, medians))} |")


def verdicts(name, medians):
    """One for each of the workload's targets whose engines were all measured."""
    if (ours := medians.get("toolsnode")) is None:
        return
    if name == "skew":
        yield f"within 5% of the critical path: {'met' if ours <= 1.05 * max(map(sum, ARMS)) else 'MISSED'}"
    for wanted, peers in TARGETS.get(name, ()):
        if medians.keys() >= set(peers):
            fastest = min(peers, key=medians.get)
            ratio = medians[fastest] / ours
            verdict = "met" if ratio >= wanted else "MISSED"
            yield f"{ratio:.2f} times the speed of {fastest}, target {wanted}: {verdict}"


if __name__ == "__main__":
    main()

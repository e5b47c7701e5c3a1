"""ToolsNode, LangGraph and DBOS, interleaved on one PostgreSQL: `make bench`."""

import argparse
import statistics
import subprocess
import sys
import time
from collections import defaultdict

from benchmarks.cluster import Cluster, cluster
from benchmarks.flows import FLOWS
from benchmarks.workloads import ARMS, WORKLOADS

PEERS = ("langgraph", "dbos")
SINGLY = "diamond, one request a run"
AFTER_IDLING = "resume, worker idle"
IDLE_SECONDS = 1.3
"""Longer than a batch lingers, so that the time includes starting an RQ job."""
TARGETS = {
    "diamond": ("10x the faster peer", lambda ours, peers: ours * 10 <= min(peers.values())),
    "io": ("a quarter of the faster peer's time", lambda ours, peers: ours * 4 <= min(peers.values())),
    "fanout": ("3x the faster peer", lambda ours, peers: ours * 3 <= min(peers.values())),
    "chain": ("no slower than the faster peer", lambda ours, peers: ours <= min(peers.values())),
    "skew": ("within 5% of the critical path", lambda ours, peers: ours <= 1.05 * max(map(sum, ARMS))),
    "resume": ("at most twice DBOS's", lambda ours, peers: ours <= 2 * peers["dbos"]),
}


def ours(site, name):
    workload = WORKLOADS[name]
    if name == "resume":
        site.time_resume(5)
        return {name: site.time_resume(workload.runs), AFTER_IDLING: site.time_resume(5, IDLE_SECONDS)}
    site.time_runs(name, min(workload.runs, 20), workload.depth)
    time.sleep(IDLE_SECONDS)
    seconds = {name: site.time_runs(name, workload.runs, workload.depth)}
    if name == "diamond":
        seconds[SINGLY] = site.time_runs(name, workload.runs, workload.depth, Cluster.start_singly)
    return seconds


def theirs(python, peer, name, dsn):
    done = subprocess.run([python, "-m", "benchmarks.peers", peer, name, dsn], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers-python", default=sys.executable, help="an interpreter that has the peers")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    peers = () if options.alone else PEERS
    times = defaultdict(lambda: defaultdict(list))
    with cluster() as site:
        databases = {peer: site.postgres.create_database(peer) for peer in peers}
        for name in options.workloads:
            site.api().publish(FLOWS[name])
        for _ in range(options.rounds):
            for name in options.workloads:
                for row, seconds in ours(site, name).items():
                    times[row]["toolsnode"].append(seconds)
                for peer in peers:
                    times[name][peer].append(theirs(options.peers_python, peer, name, databases[peer]))
                print(name, {who: round(each[-1], 4) for who, each in times[name].items()}, file=sys.stderr)
    report(times, peers)


def report(times, peers):
    print("| Workload | " + " | ".join(["toolsnode", *peers]) + " | Faster peer ÷ ours | Target |")
    print("| --- " * (len(peers) + 4) + "|")
    for row, by_engine in times.items():
        medians = {who: statistics.median(each) for who, each in by_engine.items()}
        cells = [f"{medians[who] * 1000:,.1f} ms" if who in medians else "" for who in ("toolsnode", *peers)]
        own = medians.pop("toolsnode")
        ratio = verdict = ""
        if medians:
            target, met = TARGETS[row]
            ratio, verdict = (
                f"{min(medians.values()) / own:.2f}",
                f"{target}: {'met' if met(own, medians) else 'MISSED'}",
            )
        print(f"| {row} | {' | '.join(cells)} | {ratio} | {verdict} |")


if __name__ == "__main__":
    main()

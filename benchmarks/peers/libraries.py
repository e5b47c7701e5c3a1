"""LangGraph and DBOS are libraries. Each is called inside a process of the peers' environment."""

import subprocess
from contextlib import contextmanager

from tests.support.deployment import ROOT


@contextmanager
def library(peers, name, dsn, model_url):
    """Gives a function that times a workload. The process lasts, since its imports take seconds."""
    command = [peers / "bin/python", "-m", "benchmarks.peers", name, dsn, model_url]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT
    ) as peer:

        def time_workload(workload):
            print(workload, file=peer.stdin, flush=True)
            seconds = peer.stdout.readline()
            assert seconds, f"{name} failed in {workload}."
            return float(seconds)

        try:
            # Its imports must not take the processor from another engine's first measurement.
            assert peer.stdout.readline() == "ready\n", f"{name} did not start."
            yield time_workload
        finally:
            peer.kill()

"""The same workloads on LangGraph and DBOS: `python -m benchmarks.peers PEER WORKLOAD DSN`."""

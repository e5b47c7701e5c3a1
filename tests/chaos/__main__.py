"""Runs the chaos check on throwaway servers, and prints a report for each mode."""

import argparse
import json
import shutil
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.chaos.check import ENV, check
from tests.support.deployment import Deployment
from tests.support.services import Postgres, Redis


def check_mode(mode, options):
    folder = Path(tempfile.mkdtemp(prefix=f"toolsnode-chaos-{mode}-"))
    print(f"{mode}, seed {options.seed}", flush=True)
    with ExitStack() as stack:
        site = Deployment(folder, ENV)
        if mode == "cluster":
            site.postgres, site.redis = (
                stack.enter_context(Postgres(fsync=True)),
                stack.enter_context(Redis()),
            )
            site.env.update(
                DATABASE_URL=site.postgres.url,
                REDIS_URL=site.redis.url,
                TOOLSNODE_SECRET_KEY="only-for-tests",
            )
            site.cli("migrate")
        stack.enter_context(closing(site))
        site.cli("shell", "-c", "from tests.support.accounts import seed; seed('tokens.json')")
        site.tokens = json.loads((folder / "tokens.json").read_text())
        site.start(workers=2, web_processes=2)
        report = check(
            site,
            seed=options.seed,
            runs=options.runs,
            rounds=options.rounds,
            seconds=options.seconds,
            redis_down=options.redis_down,
        )
    print(report, flush=True)
    if report.violations or options.keep:
        print(f"  The logs and the ledger are in {folder}.")
    else:
        shutil.rmtree(folder)
    return not report.violations


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--mode", choices=["embedded", "cluster"], help="by default, both")
    parser.add_argument("--seed", type=int, default=1, help="of the inputs, the decisions and the faults")
    parser.add_argument("--runs", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=3, help="how many times each fault is dealt")
    parser.add_argument("--seconds", type=float, default=90, help="over which the runs are started")
    parser.add_argument("--redis-down", type=float, default=60, help="further seconds, without Redis")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a check that passes")
    options = parser.parse_args()
    passed = [
        check_mode(mode, options) for mode in ([options.mode] if options.mode else ["embedded", "cluster"])
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

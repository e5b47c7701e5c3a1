"""Checks the bounds that hold under load, and exits with 1 if one does not. It needs Linux."""

import argparse
import importlib
import pkgutil
import signal
import sys
import time
import traceback
from contextlib import closing, contextmanager
from dataclasses import replace

import psycopg

from benchmarks import bounds
from benchmarks.bounds._caps import Caps, OutOfTime, time_cap
from benchmarks.cluster import Cluster, cluster

_LOG_LINES = 15


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bounds", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a module, or MODULE.CASE; by default, all")
    parser.add_argument("--list", action="store_true", help="print the cases' names, and run none")
    parser.add_argument("--seconds", type=int, help="each case's time limit, for a slow or busy machine")
    arguments = parser.parse_args()
    cases = [replace(each, seconds=arguments.seconds or each.seconds) for each in _all_cases()]
    if unknown := [name for name in arguments.names if not any(_named(each, [name]) for each in cases)]:
        parser.error(f"no case is named {', '.join(unknown)}; see --list")
    cases = [each for each in cases if not arguments.names or _named(each, arguments.names)]
    if arguments.list:
        print(*(each.name for each in cases), sep="\n")
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped too.
    began = time.monotonic()
    with cluster(workers=0) as template:
        template.kill_all()
        template.db.close()
        failed = [each.name for number, each in enumerate(cases) if not _check(each, template, number)]
    summary = f"{len(cases) - len(failed)} of {len(cases)} cases hold, in {time.monotonic() - began:.0f} s."
    print(summary, *(f"Not {name}." for name in failed))
    sys.exit(1 if failed else 0)


def _all_cases():
    for module in pkgutil.iter_modules(bounds.__path__):
        if not module.name.startswith("_"):
            members = vars(importlib.import_module(f"{bounds.__name__}.{module.name}")).values()
            yield from (each for each in members if isinstance(each, bounds.Case))


def _named(case, names):
    return case.name in names or case.name.partition(".")[0] in names


def _check(case, template, number):
    print(case.name, flush=True)
    began, verdicts = time.monotonic(), []

    def report(holds, text):
        verdicts.append(holds)
        print(f"  {'holds' if holds else 'FAILS'}  {text}", flush=True)

    with _copy_of(template, f"case{number}", case) as site:
        try:
            with time_cap(case.seconds):
                site.start(case.workers)
                for figure in case.measure(site):
                    report(figure.holds, figure)
        except (Exception, OutOfTime) as error:
            report(False, f"{type(error).__name__}: {error}")
            traceback.print_exc()
            for process in site.processes:
                print(process.log.name, *process.output.splitlines()[-_LOG_LINES:], sep="\n", file=sys.stderr)
        for text in site.caps.killed:
            report(False, text)
    if not verdicts:
        report(False, "it measured nothing")
    print(f"  ({time.monotonic() - began:.0f} s)", flush=True)
    return all(verdicts)


@contextmanager
def _copy_of(template, name, case):
    """A cluster, not yet started, on the template's servers and with a copy of its migrated database."""
    postgres, folder = template.postgres, template.folder / name
    folder.mkdir()
    url = postgres.create_database(name, template="toolsnode")
    template.redis.flush()
    env = {**template.env, "TOOLSNODE_HOME": folder / "home", "DATABASE_URL": url, **case.env}
    with closing(Cluster(folder, env)) as site, closing(psycopg.connect(url, autocommit=True)) as site.db:
        site.postgres, site.redis, site.tokens = postgres, template.redis, template.tokens
        with Caps(site, case.megabytes, case.open_files) as site.caps:
            yield site


if __name__ == "__main__":
    main()

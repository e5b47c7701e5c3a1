"""The `toolsnode` command. A mistake ends in a plain message, and a bug in a traceback."""

import os
import sys
from contextlib import nullcontext
from importlib.metadata import version

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, execute_from_command_line, get_commands
from django.db import DatabaseError, InterfaceError
from django.utils.functional import empty

from engine.core.errors import ToolsNodeError, unknown
from toolsnode_site.operations.checks import check_connections, check_numbers, check_sqlite

USAGE = """\
usage: toolsnode COMMAND [options]

  demo       Set up example flows and users, serve them, and feed sample runs
  serve      Serve the pages and the API; in embedded mode, also execute runs
  worker     Execute runs (cluster mode)
  migrate    Create or upgrade the database
  user       add NAME --role ROLE
  token      create NAME | list [NAME] | revoke TOKEN
  flow       check PATH | import PATH | test FOLDER | export NAME
  apply      FOLDER [--dry-run]: make flows, queues and triggers match their files
  export     FOLDER: write those files
  examples   import NAME FILE | retrain NAME | promote NAME VERSION
  run        FLOW (--input JSON | --file ROWS) [--wait]
  metrics    Print the metrics of all workers
  prune      Delete runs that ended more than --days N ago
  erase      --subject X | --run ID: remove those runs' content everywhere
  subjects   FLOW: give subjects to the runs from before the flow had one
  restore    status | declare | release, for the runs of a restored backup
  move       Copy an embedded HOME into the cluster, or attachments --from-storage URL
  attachments  copy URL, to back them up

`toolsnode COMMAND --help` describes one. `toolsnode help --commands` lists Django's too.
"""
_USING_TOOLS = {"apply", "demo", "flow", "run", "serve", "worker"}
_DJANGO_USING_DATABASE = {
    "changepassword",
    "clearsessions",
    "createsuperuser",
    "dumpdata",
    "loaddata",
    "shell",
}


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["help"], ["-h"], ["--help"]):
        print(USAGE, end="")
    elif arguments in (["version"], ["--version"]):
        print(version("toolsnode"))
    else:
        try:
            _execute(arguments)
        except (CommandError, ImproperlyConfigured, ToolsNodeError) as error:
            if "--traceback" in arguments:
                raise
            sys.exit(str(error))
        except (DatabaseError, InterfaceError) as error:
            if "--traceback" in arguments:
                raise
            sys.exit(f"The database failed: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            # The reader left, as `head` does. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)


def _execute(arguments: list[str]) -> None:
    name = arguments[0]
    executes = {"-h", "--help"}.isdisjoint(arguments)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolsnode_site.settings")
    # For TOOLSNODE_TOOLS. It comes last, so that a stray file cannot shadow an installed package.
    sys.path.append(os.getcwd())
    if name == "demo":
        # A line for each step would push the password off the screen.
        os.environ.setdefault("TOOLSNODE_LOG_LEVEL", "warning")
    _load_settings()
    check_numbers()
    if executes:
        check_sqlite()
    if executes and name == "demo":
        _enable_demo()
    django.setup()
    check_connections()
    from toolsnode_site.operations.database import (
        OWN_APPS,
        migration_lock,
        prepare_database,
        refuse_moved_home,
        refuse_newer_database,
    )

    app = get_commands().get(name)
    if app is None and name != "help":
        raise CommandError(f"{unknown('command', name, get_commands())} `toolsnode --help` lists them.")
    uses_database = (app in OWN_APPS and arguments[:2] != ["flow", "test"]) or name in _DJANGO_USING_DATABASE
    if executes and uses_database and name != "move":  # It migrates its target itself.
        if app in OWN_APPS and name != "restore":
            refuse_moved_home()
        # `restore` and `worker` look for a restored database themselves. A worker does so after it has
        # forked, because threads do not survive a fork.
        prepare_database(check_restore=name not in ("restore", "worker"))
    if executes and name in _USING_TOOLS:
        from engine.tools.catalog import registry

        registry()
    migrates = executes and name == "migrate"
    with migration_lock() if migrates else nullcontext():
        if migrates:
            refuse_newer_database()
        execute_from_command_line(["toolsnode", *arguments])


def _enable_demo() -> None:
    # Imported late: importing the settings package reads the environment, which `_execute` first prepares.
    from toolsnode_site.settings.home import DEMO_TOOLS

    if settings.TOOLSNODE_CLUSTER:
        raise CommandError("The demo runs in embedded mode. Unset DATABASE_URL and REDIS_URL.")
    settings.TOOLSNODE_TOOLS.append(DEMO_TOOLS)


def _load_settings() -> None:
    added: list[str] = []
    if settings.configured and settings.SETTINGS_MODULE is None:
        # `opentelemetry-instrument` configures empty settings as Python starts, to add its middleware.
        added, settings._wrapped = settings.MIDDLEWARE, empty
    settings.MIDDLEWARE = [*added, *settings.MIDDLEWARE]

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from engine.access import READ_FLOWS, require
from engine.actors import Actor
from engine.core.errors import Fault, InvalidInput, printable
from engine.core.values import dump
from engine.flows.folders import FileFault, InvalidFiles, check_folder, publish_folder, read_folder
from engine.flows.versions import check_flow, export_flow, publish_flow
from engine.flows.warnings import warnings_of, warnings_of_version
from engine.models import FlowVersion
from engine.transitions.pausing_flows import pause_flow, resume_flow
from toolsnode_site.configuration.entries import read_entries
from toolsnode_site.management.acting import acting_user, add_as_option
from toolsnode_site.management.flow_tests import report_tests


class Command(BaseCommand):
    help = "Validates, tests, publishes or prints flows' definitions, and pauses or resumes a flow."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(required=True, dest="action")
        check = actions.add_parser("check", help="report every fault of a definition, or of a folder's")
        publish = actions.add_parser("import", help="publish a definition, or all of a folder's")
        test = actions.add_parser("test", help="run a folder's *.test.yaml files in memory")
        export = actions.add_parser("export", help="print a flow's current definition as YAML")
        pause = actions.add_parser("pause", help="let no step of a flow begin; starts are still stored")
        resume = actions.add_parser("resume", help="let a paused flow's runs go on")
        for each in (check, publish):
            each.add_argument("path", help="a YAML or JSON file, a folder, or - for standard input")
        check.add_argument(
            "--standalone", action="store_true", help="for CI: need no example set or published sub-flow"
        )
        publish.add_argument("--note", default="", help="what changed in this version")
        test.add_argument("folder", type=Path)
        for each in (export, pause, resume):
            each.add_argument("name")
        for each in (check, publish, export, pause, resume):
            add_as_option(each)

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "test":
            report_tests(options["folder"], self.stdout)
            return
        user = acting_user(options["actor"])
        if action == "export":
            self.stdout.write(export_flow(printable(options["name"]), user=user))
            return
        if action in ("pause", "resume"):
            name = printable(options["name"])
            (pause_flow if action == "pause" else resume_flow)(name, user=user)
            self.stdout.write(dump({"name": name, "paused": action == "pause"}))
            return
        path, note = options["path"], printable(options.get("note", ""))
        if action == "check":
            require(user, READ_FLOWS)
        handle = self._folder if path != "-" and Path(path).is_dir() else self._file
        handle(path, user, note, publishing=action == "import", standalone=options.get("standalone", False))

    def _file(self, path: str, user: Actor, note: str, *, publishing: bool, standalone: bool) -> None:
        text = _read(path)
        try:
            if publishing:
                self._published(path, publish_flow(text, user=user, note=note), text)
            else:
                self._valid(path, warnings_of(check_flow(text, standalone=standalone), text))
        except InvalidInput as error:
            sys.exit("\n".join(f"{path}: {fault}" for fault in error.faults))

    def _folder(self, path: str, user: Actor, note: str, *, publishing: bool, standalone: bool) -> None:
        folder = read_folder(Path(path))
        if not folder.flows:
            raise InvalidFiles(FileFault(Path(path), Fault((), "The folder has no flows in YAML files.")))
        if publishing:
            for file, version in zip(folder.flows, publish_folder(folder, user=user, note=note), strict=True):
                self._published(str(file.path), version, file.text)
        else:
            read_entries(folder.others)
            plans = check_folder(folder, standalone=standalone)
            for file in folder.flows:
                self._valid(str(file.path), warnings_of(plans[file.name], file.text))

    def _valid(self, path: str, warnings: list[Fault]) -> None:
        self.stdout.write(f"{printable(path)} is valid.")
        self._warn(path, warnings)

    def _published(self, path: str, version: FlowVersion, text: str) -> None:
        self.stdout.write(dump({"name": version.flow.name, "version": version.number}))
        self._warn(path, warnings_of_version(version, text))

    def _warn(self, path: str, warnings: list[Fault]) -> None:
        for warning in warnings:
            self.stderr.write(f"{printable(path)}: warning: {warning}")


def _read(file: str) -> str:
    try:
        return (sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise CommandError(f"{file} is not UTF-8 text (byte {error.start}).") from None

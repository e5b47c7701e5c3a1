"""What `run --attach FIELD=PATH` asks for. Every path and field is checked before any file is stored."""

import os
import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Collection, Sequence
from pathlib import Path

from django.core.management import CommandError

from engine import access
from engine.actors import Actor
from engine.attachments import upload
from engine.core.attachments import check_attachment_size, clean_name
from engine.core.errors import TooLarge, printable, unknown
from engine.core.values import JsonObject
from engine.flows.versions import current_plan
from engine.models import Attachment, StartKey
from engine.uploads.documents import FailedFile
from engine.uploads.repeats import bytes_digest

_SYSTEM_FILE = re.compile(r"(\.|~\$).*|thumbs\.db|ehthumbs\.db|desktop\.ini|__macosx|icon\r", re.I | re.S)


def field_and_path(text: str) -> tuple[str, Path]:
    field, _, path = text.partition("=")
    if not (field and path):
        raise ArgumentTypeError("write it as FIELD=PATH, such as document=invoice.pdf")
    return printable(field), Path(os.path.expanduser(path))  # A shell leaves a ~ after = as it is.


class Attaching:
    def __init__(self, flow: str, pairs: Sequence[tuple[str, Path]], given: Collection[str], user: Actor):
        """`given` are the fields that `--input` has."""
        access.require(user, access.OPERATE_RUNS)
        schema = current_plan(flow).input_schema if pairs else None
        self._flow, self._user = flow, user
        self._properties: JsonObject = schema.source.get("properties", {}) if schema else {}
        fields = [*given]
        for field, path in pairs:
            self._check_field(field)
            if field in given or (field in fields and not self._takes_list(field)):
                raise CommandError(f"--attach: the field '{field}' is given twice.", returncode=2)
            if not os.path.isdir(path):
                _check_file(path)
            elif self._takes_list(field):
                raise CommandError(f"--attach: the field '{field}' takes a list. Name each of its files.")
            fields.append(field)
        self._files = [pair for pair in pairs if not os.path.isdir(pair[1])]
        folders = [pair for pair in pairs if pair not in self._files]
        if len(folders) > 1:
            raise CommandError("--attach takes one folder at most.", returncode=2)
        self.folder = folders[0] if folders else None
        """The field and the folder, if a run is to start for each of its files."""

    def references(self, idempotency_key: str | None = None) -> JsonObject:
        """Stores the single files. One that the key's run holds is reused, so a repeat has equal input."""
        run = StartKey.objects.filter(flow__name=self._flow, key=idempotency_key or "").values("first_run")
        earlier = list(Attachment.objects.filter(run_links__run__in=run)) if idempotency_key else []
        values: JsonObject = {}
        for field, path in self._files:
            if isinstance(stored := store_file(path, self._user, earlier), FailedFile):
                raise CommandError(printable(f"{path}: {stored.reason}"))
            is_list = self._takes_list(field)
            values[field] = [*values.get(field, ()), stored.reference] if is_list else stored.reference
        return values

    def _check_field(self, field: str) -> None:
        if self._properties and field not in self._properties:
            raise CommandError(f"--attach: {unknown('field', field, self._properties)}")
        if self._type_of(field) in ("string", "number", "integer", "boolean"):
            raise CommandError(f"--attach: the field '{field}' does not take a file. Give it with --input.")

    def _takes_list(self, field: str) -> bool:
        return self._type_of(field) == "array"

    def _type_of(self, field: str) -> object:
        return schema.get("type") if isinstance(schema := self._properties.get(field), dict) else None


def files_in(folder: Path) -> list[Path]:
    """In name order, without hidden and system files. It says which folders it passes over."""
    try:
        paths = [folder / name for name in sorted(os.listdir(folder)) if not _SYSTEM_FILE.fullmatch(name)]
    except OSError as error:
        raise CommandError(printable(f"{folder}: {_unreadable(error)}")) from None
    for inner in filter(os.path.isdir, paths):
        print(printable(f"Passing over the folder {inner}."), file=sys.stderr)
    if not (files := [path for path in paths if not os.path.isdir(path)]):
        raise CommandError(
            printable(f"{folder}: The folder has no files, other than hidden and system ones.")
        )
    return files


def store_file(path: Path, user: Actor, earlier: Sequence[Attachment] = ()) -> Attachment | FailedFile:
    """An `earlier` attachment with the file's name and bytes is returned in place of a new one."""
    name = clean_name(os.fsencode(path.name).decode(errors="replace"))
    if reason := _fault_of(path):
        return FailedFile(name, reason)
    try:
        with path.open("rb") as file:
            digest = earlier and bytes_digest(file)
            file.seek(0)
            same = (each for each in earlier if (each.name, each.sha256) == (name, digest))
            return next(same, None) or upload(user, file, name)
    except OSError as error:
        return FailedFile(name, _unreadable(error))


def _check_file(path: Path) -> None:
    if reason := _fault_of(path):
        raise CommandError(printable(f"{path}: {reason}"))


def _fault_of(path: Path) -> str:
    try:
        check_attachment_size(path.stat().st_size, path.name)
    except OSError as error:
        return _unreadable(error)
    except TooLarge as error:
        return str(error)
    return "" if path.is_file() else "It is a pipe or a device. Save it to a file first."


def _unreadable(error: OSError) -> str:
    return f"It cannot be read: {error.strerror}."

"""The stages of `run` on a file of rows or a folder, each with its progress bar."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from django.core.management import CommandError
from tqdm import tqdm

from engine.actors import Actor
from engine.core.errors import Fault, InvalidInput, printable
from engine.core.values import JsonObject
from engine.models import Attachment, Upload
from engine.models.uploads import Stage
from engine.tabular import Options, Row
from engine.tabular.wording import from_json
from engine.uploads.checking import check
from engine.uploads.documents import FailedFile, check_batch, receive_documents
from engine.uploads.preview import layout_of
from engine.uploads.progress import Progress, is_idle
from engine.uploads.receiving import open_upload, stored_file
from engine.uploads.repeats import AlreadyStarted, earlier_start
from engine.uploads.starting import confirm, start_block
from toolsnode_site.management.attaching import files_in, store_file
from toolsnode_site.management.file_options import reading_lines, with_flags


def checked_upload(
    flow: str,
    path: Path,
    options: Options,
    *,
    shared: JsonObject | None = None,
    skip_bad_rows: bool,
    again: bool = False,
    user: Actor,
) -> Upload:
    """The file, confirmed for starting. Every bad row is reported, and a refused file leaves no trace."""
    upload = open_upload(flow, path.name, options, user=user)
    with _removed_if_refused(upload, path):
        try:
            file = path.open("rb")
        except OSError as error:
            raise InvalidInput(Fault((), f"It cannot be read: {error.strerror}.")) from None
        with file:
            _check(upload, file, shared)
        for line in reading_lines(layout_of(upload)):
            print(line, file=sys.stderr)
        _confirm(upload, skip_bad_rows=skip_bad_rows, again=again, user=user)
    return upload


def checked_folder(
    flow: str, field: str, folder: Path, *, shared: JsonObject, skip_bad_rows: bool, again: bool, user: Actor
) -> Upload:
    """The same for a folder, whose files are each a row."""
    paths = files_in(folder)
    check_batch(flow, field, shared, len(paths))
    files: list[Attachment | FailedFile] = []
    with _bar("Storing", len(paths), delay=1) as bar:
        for path in paths:
            files.append(store_file(path, user))
            bar.update()
    name = printable(folder.resolve().name)
    upload = receive_documents(flow, field, files, shared, user=user, name=name, repeats=again)
    with _removed_if_refused(upload, folder):
        with stored_file(upload) as file:
            _check(upload, file)
        _confirm(upload, skip_bad_rows=skip_bad_rows, again=again, user=user)
    return upload


def _confirm(upload: Upload, *, skip_bad_rows: bool, again: bool, user: Actor) -> None:
    if refusal := upload.report["refusal_details"]:
        raise InvalidInput(*map(from_json, refusal))
    if upload.bad_rows:
        count = f"{upload.bad_rows:,} of {upload.bad_rows + upload.good_rows:,} "
        count += "files" if upload.documents else "rows"
        if upload.documents and not (skip_bad_rows and upload.good_rows):
            advice = " Pass --skip-bad-rows to start the others." if upload.good_rows else ""
            advice += " Pass --again to start the repeats too." if upload.report["repeats"] else ""
            raise InvalidInput(Fault((), f"{count} cannot be used.{advice}"))
        if not skip_bad_rows:
            raise InvalidInput(Fault((), f"{count} cannot be used. Fix them, or pass --skip-bad-rows."))
        print(f"Skipping {count}.", file=sys.stderr)
    earlier = earlier_start(upload) if again else None
    confirm(
        upload.id,
        upload.revision,
        skip_bad_rows=skip_bad_rows,
        again=earlier.pk if earlier else None,
        user=user,
    )
    upload.refresh_from_db()


@contextmanager
def _removed_if_refused(upload: Upload, path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        Upload.objects.filter(id=upload.id, first_run=None).delete()
        if isinstance(error, AlreadyStarted):
            page = f" Its page is /files/{error.earlier.upload_id}/" if error.earlier.upload_id else ""
            advice = f"{error}{page}\nPass --again to run every row once more."
            raise CommandError(printable(f"{path}: nothing was started.\n{advice}")) from None
        if isinstance(error, InvalidInput):
            raise CommandError(
                printable(f"{path}: nothing was started.\n{with_flags(error.faults)}")
            ) from None
        raise


def start_rows(upload: Upload) -> Upload:
    with _bar("Starting", upload.good_rows, delay=1) as bar:
        while upload.stage == Stage.STARTING:
            upload = start_block(upload.id)
            bar.update(upload.started_rows - bar.n)
            time.sleep(0.02)  # Lets SQLite's other writers take the lock.
    return upload


def await_rows(upload: Upload, idle: Callable[[], str]) -> None:
    """Returns once every run has ended or needs a person. `idle` says why nothing moves, if it knows."""
    progress, began = Progress(), time.monotonic()
    with _bar("Running", upload.good_rows) as bar:
        while True:
            counts = progress.tick(upload)
            if over := not counts["queued"] + counts["running"] and is_idle(upload):
                counts = Progress().tick(upload)
            notable = [f"{counts[each]:,} {each}" for each in ("waiting", "failed") if counts[each]]
            bar.set_postfix_str(", ".join(notable), refresh=False)
            bar.update(counts.total() - counts["queued"] - counts["running"] - bar.n)
            if over:
                return
            if reason := idle():
                bar.write(reason, file=sys.stderr)
            time.sleep(min(0.02 + (time.monotonic() - began) / 10, 0.5))


def _check(upload: Upload, file: IO[bytes], shared: JsonObject | None = None) -> None:
    def seen(row: Row) -> None:
        if upload.documents:
            for fault in row.faults:
                bar.write(
                    f"{row.cells[upload.documents['field']]}: {replace(fault, line=None)}", file=sys.stderr
                )
        elif row.faults:
            bar.write(with_flags(row.faults), file=sys.stderr)
        bar.update()

    with _bar("Checking", None, delay=1) as bar:
        check(upload, file, seen, shared)


def _bar(title: str, total: int | None, delay: float = 0) -> "tqdm[Any]":
    seconds = 0.1 if sys.stderr.isatty() else 5  # A log gets a line now and then.
    return tqdm(desc=title, total=total, unit=" rows", delay=delay, mininterval=seconds, file=sys.stderr)

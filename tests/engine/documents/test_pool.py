"""A named pipe stands for a file that hangs its reader: opening one waits for a writer."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PIL import Image

from engine.documents import DocumentError
from engine.documents.errors import Abandoned
from engine.documents.files import DocumentFile
from engine.documents.pool import Caller, Pool
from tests.support.documents import encoded, receipt_pdf
from tests.support.waiting import until


class Reader:
    """A pool of its own, with one process, a good file and one that hangs."""

    def __init__(self, folder, threads):
        self.pool, self.threads, self.callers = Pool("TOOLSNODE_DOCUMENT_PAGE_SECONDS"), threads, []
        self.good, self.hanging = folder / "good", folder / "hanging"
        self.good.write_bytes(receipt_pdf())
        os.mkfifo(self.hanging)
        self.earlier = set(psutil.Process().children())

    def children(self):
        return [child for child in psutil.Process().children() if child not in self.earlier]

    def start(self, path, **caller):
        self.callers.append(Caller(**caller))
        return self.threads.submit(DocumentFile(path, path.name, self.callers[-1], self.pool).thumbnail)

    def works(self):
        return self.start(self.good).result().startswith(b"\xff\xd8")


@pytest.fixture
def reader(tmp_path, settings):
    settings.TOOLSNODE_DOCUMENT_PROCESSES = 1
    with ThreadPoolExecutor(8) as threads:
        yield (reader := Reader(tmp_path, threads))
        for caller in reader.callers:
            caller.cancelled.set()
    reader.pool.end_idle()


def test_a_hanging_file_is_stopped_at_the_time_limit(reader, settings):
    settings.TOOLSNODE_DOCUMENT_PAGE_SECONDS = 1
    with pytest.raises(DocumentError, match=r"'hanging' has a page .* 1 \(TOOLSNODE_DOCUMENT_PAGE_SECONDS\)"):
        reader.start(reader.hanging).result()
    assert reader.children() == []
    settings.TOOLSNODE_DOCUMENT_PAGE_SECONDS = 120
    assert reader.works()


def test_a_crash_fails_only_the_file_that_was_being_read(reader):
    crashing = reader.start(reader.hanging)
    (child,) = until(reader.children)
    waiting = reader.start(reader.good)
    child.kill()
    with pytest.raises(DocumentError, match=r"'hanging' stopped the process that read it \(Killed"):
        crashing.result()
    assert waiting.result()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
def test_a_file_that_needs_too_much_memory_is_refused(reader, settings, tmp_path):
    settings.TOOLSNODE_DOCUMENT_MEMORY_BYTES = 150 * 2**20
    (large := tmp_path / "large").write_bytes(encoded(Image.new("P", (7000, 7000)), transparency=0))
    with pytest.raises(DocumentError, match=r"'large' needs more .*TOOLSNODE_DOCUMENT_MEMORY_BYTES"):
        reader.start(large).result()
    assert reader.works()


def test_a_caller_that_gives_up_frees_its_place_and_its_process(reader):
    working = reader.start(reader.hanging)
    until(reader.children)
    with pytest.raises(Abandoned):
        reader.start(reader.good, wait_until=time.monotonic()).result()
    reader.callers[0].cancelled.set()
    with pytest.raises(Abandoned):
        working.result()
    assert reader.children() == []
    assert reader.works()


def test_a_flow_with_many_pages_waiting_does_not_starve_another(reader):
    reader.start(reader.hanging, share="long")
    until(reader.children)
    for _ in range(4):
        reader.start(reader.hanging, share="long")
    until(lambda: len(reader.pool._waiting.get("long", ())) == 4)
    short = reader.start(reader.good, share="short")
    until(lambda: "short" in reader.pool._waiting)
    assert len(reader.children()) == 1
    for _ in range(2):  # The page under way, and the long flow's next one.
        (child,) = until(reader.children)
        child.kill()
        until(lambda child=child: not child.is_running())
    assert short.result(timeout=60)


def test_a_process_is_reused_has_no_secrets_and_ends_when_idle(reader, monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_BANK", "secret")
    assert reader.works()
    (child,) = reader.children()
    assert reader.works()
    assert reader.children() == [child]
    assert "secret" not in child.environ().values()
    assert child.environ()["ORT_DISABLE_TELEMETRY"] == "1"
    monkeypatch.setattr("engine.documents.pool.IDLE_SECONDS", 0.01)
    assert reader.works()
    until(lambda: not reader.children())


def test_an_idle_process_that_died_is_replaced(reader):
    assert reader.works()
    (child,) = reader.children()
    child.kill()
    until(lambda: child.status() == psutil.STATUS_ZOMBIE)
    assert reader.works()


def test_reading_needs_no_settings_and_loads_no_parser_into_the_caller(reader):
    code = f"""
import sys, engine.tools.read_document
from engine.documents import read_file
assert "TOTAL" in read_file({str(reader.good)!r}, "bill").text
print(sorted({{"PIL", "pypdfium2", "rapidocr", "onnxruntime", "cv2"}} & set(sys.modules)))
"""
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    done = subprocess.run(
        [sys.executable, "-Werror", "-c", code], env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_ocr_opens_no_connection_and_reads_a_grey_page_alike_in_one_channel():
    code = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(event)
sys.addaudithook(refuse)
from engine.documents.child import ocr
from tests.support.documents import picture
page = picture(["Hello"]).crop((0, 60, 600, 120))
spans = ocr.read(page, (1, 1))
assert ocr.compact(page).mode == "L" and ocr.read(ocr.compact(page), (1, 1)) == spans
page.putpixel((0, 0), (255, 255, 254))
assert ocr.compact(page) is page
print(spans[0].text)
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout == "Hello\n", done.stderr

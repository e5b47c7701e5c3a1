import asyncio
import os
import time
from contextlib import asynccontextmanager

import httpx
import pytest

from engine import ExecutionContext
from engine.core.attachments import OpenAttachment
from engine.core.errors import Deferred, OutcomeUnknown, ToolError
from engine.core.limits import LIMITS
from engine.core.memory_attachments import MemoryAttachments
from engine.documents import pool, read_in_step
from engine.middleware.timeout import Timeout
from engine.tools.read_document import ReadDocument
from tests.support.documents import encrypted_pdf, receipt, receipt_pdf
from tests.support.waiting import until

FLOW = {"name": "read-a-document", "nodes": {"read": {"tool": "read_document"}}, "output": "{{ read }}"}


class Hanging(MemoryAttachments):
    """Opens each attachment as a named pipe, on which a reader waits for ever."""

    def __init__(self, folder):
        super().__init__()
        os.mkfifo(folder / "pipe")
        self.path = folder / "pipe"

    @asynccontextmanager
    async def open(self, reference, run_id):
        yield OpenAttachment(id=reference["attachment"], name="pipe", type="", size=0, path=self.path)


def test_a_run_reads_a_photo_beside_a_file_that_fails(deployment):
    api = deployment.api("admin")
    flow = api.publish(FLOW)
    files = [("locked.pdf", encrypted_pdf()), ("photo.png", receipt(total="31.40"))]
    references = [api.post("/attachments", files={"file": file}).json() for file in files]
    bad, good = (api.wait(run, timeout=120) for run in [api.start(flow, {"document": r}) for r in references])

    assert "The file 'locked.pdf' is encrypted" in str(bad)
    assert good["status"] == "succeeded"
    assert "TOTAL\n31.40" in good["output"]["text"]
    (page,) = good["output"]["pages"]
    assert set(page["lines"][0]) == {"text", "box", "confidence"}
    (folder,) = (deployment.home / "attachments").glob(f"*/{references[1]['attachment'].replace('-', '')}")
    assert {"page-1.jpg", "thumbnail.jpg", "sizes.json"} <= {path.name for path in folder.iterdir()}
    url = f"{deployment.url}/attachments/{references[1]['attachment']}/pages/1/lines/"
    shown = httpx.get(url, cookies=deployment.cookies("viewer"), trust_env=False).json()["lines"]
    assert shown == [{"text": line["text"], "box": line["box"]} for line in page["lines"]]


def test_without_the_extra_publishing_says_what_to_install(api_as, without_extra):
    refusal = api_as("admin").put(f"/flows/{FLOW['name']}", json=FLOW)
    assert refusal.status_code == 422
    assert "pip install '.[documents]'" in refusal.text
    with pytest.raises(ToolError, match="needs an extra"):
        ReadDocument().check_available({})


async def test_an_output_past_the_value_limit_names_the_file_and_the_setting(monkeypatch):
    context = ExecutionContext()
    input = {"document": await context.attach(receipt_pdf(), "bill.pdf")}
    assert "TOTAL" in (await ReadDocument().execute(input, context))["text"]
    monkeypatch.setattr(LIMITS, "max_value_bytes", 500)
    with pytest.raises(ToolError, match=r"'bill.pdf' have .* bytes, over .*TOOLSNODE_MAX_VALUE_BYTES"):
        await ReadDocument().execute(input, context)


async def test_steps_in_a_queue_are_put_off_and_a_cancelled_one_frees_its_process(tmp_path, settings):
    settings.TOOLSNODE_DOCUMENT_PROCESSES = 1
    context = ExecutionContext(flow="scans", attachments=Hanging(tmp_path))
    first, second = [await context.attach(b"", "pipe") for _ in range(2)]
    hanging = asyncio.create_task(read_in_step(context, first))
    await asyncio.to_thread(until, lambda: pool.READING._busy)

    queued = ExecutionContext(flow="scans", attachments=context.attachments, deadline=time.monotonic() + 0.1)
    with pytest.raises(Deferred):
        await read_in_step(queued, second)

    hanging.cancel()
    other = ExecutionContext(flow="scans")
    reading = read_in_step(other, await other.attach(receipt_pdf(), "bill.pdf"))
    assert "TOTAL" in (await asyncio.wait_for(reading, 60)).text


async def test_a_timeout_while_reading_says_what_to_do(tmp_path):
    context = ExecutionContext(attachments=Hanging(tmp_path))
    input = {"document": await context.attach(b"", "pipe")}
    with pytest.raises(OutcomeUnknown, match=r"after 0.5 s. It was still reading 'pipe'.* raise .*`timeout`"):
        await Timeout(0.5)(ReadDocument(), input, context, ReadDocument.execute)

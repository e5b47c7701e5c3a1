import pytest
from pydantic import BaseModel

from engine import AttachmentReference, tool
from engine.core.attachments import SCHEMA
from engine.tools.catalog import registry


class Copied(BaseModel):
    file: AttachmentReference
    name: str


@tool(effect="none")
def copy(file: AttachmentReference, context) -> Copied:
    with context.open_sync(file) as opened, opened.path.open("rb") as source:
        return Copied(file=context.attach_sync(source, "copy.txt"), name=opened.name)


def test_the_hint_gives_the_schema_of_an_attachment():
    for schema in (copy.input_schema, copy.output_schema):
        assert schema["properties"]["file"] == SCHEMA | {"title": "File"}


async def test_a_blocking_method_is_refused_on_an_event_loop(files):
    with pytest.raises(RuntimeError, match="use the method without `_sync`"):
        files.attach_sync(b"", "a")


def test_plain_tools_and_programs_use_a_stored_runs_attachments(flows, monkeypatch, serve, settings):
    monkeypatch.setitem(registry().tools, "copy", copy)
    settings.TOOLSNODE_COMMANDS = {"spoil": ["sh", "-c", 'cat "$0"; echo spoilt > "$0"']}
    url = f"{serve((200, {}, b'Hello')).url}/a.txt"
    spoil = {"tool": "command", "config": {"program": "spoil"}, "input": {"attachments": ["{{ copy.file }}"]}}
    steps = flows.run(
        {
            "get": {"tool": "http", "config": {"url": url, "response": "attachment"}},
            "copy": {"tool": "copy", "input": {"file": "{{ get.body }}"}},
            "first": spoil,
            "second": spoil | {"needs": ["first"]},
        }
    )["steps"]
    assert steps["copy"]["output"]["name"] == "a.txt"
    assert [steps[name]["output"]["stdout"] for name in ("first", "second")] == ["Hello", "Hello"]

"""`apply` and `export`, as commands and as a page."""

import io
import zipfile

import pytest
from django.core.management import call_command
from django.forms import model_to_dict

from engine.actors import SYSTEM
from engine.core.errors import Forbidden
from engine.flows import versions
from engine.flows.folders import InvalidFiles
from engine.models import AuditEntry, Callback, Flow, FlowVersion, InboundWebhook, Schedule
from review.models import Queue
from review.notices.models import Channel

SLACK = "https://hooks.example.com/services/T01/B02/s3cr3tT0ken"
FILES = {
    "a.yaml": "# The outer flow.\nname: outer\nnodes: {inner: {flow: inner}}\n",
    "z/inner.yml": "name: inner\nnodes: {ask: {tool: human, review: {queue: money}}}\n",
    "queue.yaml": "{kind: queue, name: money, undo_seconds: 5, members: [reviewer]}",
    "channel.yaml": f"{{kind: channel, name: chat, queue: money, type: slack, address: '{SLACK}'}}",
    "night.yaml": "{kind: schedule, name: night, flow: outer, user: operator, cron: 0 3 * * *, input: {}}",
    "hook.yaml": "{kind: webhook, name: paid, user: operator, event: paid, event_key: '{{ input.id }}'}",
    "done.yaml": "{kind: callback, name: done, flow: outer, address: 'https://erp.example.com/done'}",
    "outer.test.yaml": "not: read",
}
MODELS = (Channel, Callback, Schedule, InboundWebhook)


@pytest.fixture
def folder(users, settings, tmp_path):
    settings.TOOLSNODE_BASE_URL = "https://flows.example.com"
    write(tmp_path / "site", FILES)
    return tmp_path / "site"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=err)
    return out.getvalue(), err.getvalue()


def counts():
    return [model.objects.count() for model in (Flow, AuditEntry, Queue, *MODELS)]


def test_a_dry_run_prints_what_applying_does_and_applying_twice_changes_nothing(folder):
    before = counts()
    planned, summary = command("apply", folder, "--dry-run")
    assert (counts(), summary.splitlines()[-1]) == (before, "7 would change, 0 unchanged.")

    assert command("apply", folder, "--as", "admin", "--note", "abc123")[0] == planned
    assert "add schedule night\n" in planned and "+cron: 0 3 * * *\n" in planned and "s3cr3t" not in planned
    assert Schedule.objects.get().next_at.hour == 3 and Channel.objects.get().address == SLACK
    assert [str(user) for user in Queue.objects.get(name="money").members.all()] == ["reviewer"]
    entry = AuditEntry.objects.get(event="folder.applied")
    assert (entry.actor, entry.details["note"], len(entry.details["changed"])) == ("admin", "abc123", 7)

    applied, secret = counts(), InboundWebhook.objects.get().secret
    (folder / "a.yaml").write_bytes(b"\xef\xbb\xbf" + FILES["a.yaml"].replace("\n", "\r\n").encode())
    assert command("apply", folder)[0] == ""
    assert (counts(), InboundWebhook.objects.get().secret) == (applied, secret)


def test_a_changed_file_changes_its_row_and_a_removed_one_deletes_nothing(folder):
    command("apply", folder)
    Schedule.objects.update(enabled=False, next_at=None)
    (folder / "hook.yaml").unlink()
    write(folder, {"done.yaml": FILES["done.yaml"].replace("/done", "/ended")})
    write(
        folder,
        {"queue.yaml": "{kind: queue, name: money}", "night.yaml": FILES["night.yaml"].replace("3", "4")},
    )

    out, err = command("apply", folder)

    assert "-undo_seconds: 5\n" in out and "left as they are: queue elsewhere, webhook paid." in err
    assert Callback.objects.get().address == "https://erp.example.com/ended"
    assert Queue.objects.get(name="money").members.count() == InboundWebhook.objects.count() == 1
    night = Schedule.objects.get()
    assert (night.cron, night.enabled, night.next_at) == ("0 4 * * *", False, None)


def test_naming_or_renaming_a_callback_adds_no_second_one(folder):
    command("apply", folder)
    Callback.objects.update(name="")
    command("apply", folder)
    write(folder, {"done.yaml": FILES["done.yaml"].replace("name: done", "name: ended")})
    command("apply", folder)
    assert Callback.objects.get().name == "ended"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{kind: shedule, name: a}", "kind: Unknown kind 'shedule'. Did you mean 'schedule'?"),
        ("{kind: queue}", "name: Give it a short name"),
        ("{kind: queue, name: money}", "also defines the queue 'money'"),
        ("{kind: queue, name: a, undo: 1}", "Unknown key 'undo'"),
        ("{kind: queue, name: a, undo_seconds: 9999}", "undo_seconds: Ensure this value is less than"),
        ("{kind: queue, name: a, members: [reviewr]}", r"members\[0\]: Unknown user 'reviewr'. Did you"),
        ('{kind: queue, name: a, guidelines: "\\0"}', "guidelines: Null characters"),
        ("kind: schedule\nname: a\nenabled: no", "line 3: enabled: It must be true or false, not text"),
        ("{kind: schedule, name: a, flow: outer, user: viewer, cron: 1 1 * * *}", "user: This user may not"),
        ("{kind: schedule, name: a, flow: outer, user: admin, cron: daily}", "cron: Give five fields"),
        ("{kind: schedule, name: a, flow: outer, user: admin, input: {a: .nan}}", "input.a: NaN is not"),
        ("{kind: webhook, name: a, user: admin}", "Choose a flow to start, or name an event"),
        ("{kind: callback, name: a, flow: outr}", "flow: Unknown flow 'outr'"),
        ("{kind: callback, name: a, flow: outer}", "address: This field is required"),
        ("{kind: channel, name: a, queue: money, type: fax, address: x}", "type: Select a valid choice"),
    ],
)
def test_one_bad_file_is_named_and_nothing_is_applied(folder, text, fault):
    write(folder, {"zz.yaml": text})
    before = counts()
    with pytest.raises(InvalidFiles, match=f"zz.yaml: .*{fault}"):
        command("apply", folder)
    assert counts() == before


@pytest.mark.parametrize("name", ["apply", "export"])
def test_only_an_admin_may(folder, name):
    with pytest.raises(Forbidden):
        command(name, folder, "--as", "operator")


def test_an_export_has_no_secret_and_builds_the_same_site(folder, tmp_path):
    command("apply", folder)
    for model in (Callback, Channel):
        model.objects.update(name="")
    versions.publish_flow({"name": "x.test", "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM)
    copy = tmp_path / "copy"

    assert "may be a secret" in command("export", copy)[1]

    text = "".join(path.read_text() for path in copy.rglob("*.yaml"))
    assert "s3cr3t" not in text and "whsec_" not in text and "# The outer flow." in text
    out, err = command("apply", copy)
    assert out == "" and "left as they are" not in err and Channel.objects.get().address == SLACK
    assert command("export", copy)[0] == ""

    def rows():
        return [model_to_dict(model.objects.get(), exclude=["id"]) for model in MODELS[1:]]

    before = rows()
    for model in MODELS[1:]:
        model.objects.all().delete()
    command("apply", copy)
    assert rows() == before


def test_exporting_into_the_applied_folder_rewrites_only_what_differs(folder):
    command("apply", folder)
    Queue.objects.exclude(name="money").delete()
    Schedule.objects.update(cron="0 5 * * *")
    assert command("export", folder)[0].splitlines() == [str(folder / "night.yaml")]
    assert "cron: 0 5 * * *" in (folder / "night.yaml").read_text()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return io.BytesIO(data.getvalue())


def test_the_page_applies_what_it_previewed_and_no_other_change(folder, users, client):
    client.force_login(users["admin"])
    preview = client.post("/configuration/", {"file": zipped(FILES)})
    assert "Apply 7 changes" in preview.text and "s3cr3t" not in preview.text and not Flow.objects.exists()
    form = {"archive": preview.context["archive"], "preview": preview.context["difference"].preview}

    assert [client.post("/configuration/", form).status_code for _ in range(2)] == [302, 302]
    Schedule.objects.update(cron="0 5 * * *")
    assert "has changed since the preview" in client.post("/configuration/", form).text
    assert Schedule.objects.get().cron == "0 5 * * *"
    exported = zipfile.ZipFile(io.BytesIO(client.get("/configuration/export/").content))
    assert exported.read("flows/outer.yaml").decode() == FILES["a.yaml"]


@pytest.mark.parametrize(
    ("file", "fault"),
    [
        (lambda: io.BytesIO(b"no zip"), "cannot be read as a ZIP file"),
        (lambda: zipped({"a.txt": ""}), ">It has no YAML files"),
        (lambda: zipped({"../../b/a.yaml": "nodes: 3"}), ">b/a.yaml: line 1"),
        (lambda: zipped({"a.yaml": " " * 9_000_000}), "TOOLSNODE_MAX_ARCHIVE_BYTES"),
    ],
    ids=["damaged", "empty", "faulty", "large"],
)
def test_the_page_names_what_is_wrong_with_a_file(users, client, file, fault):
    client.force_login(users["admin"])
    answer = client.post("/configuration/", {"file": file()})
    assert answer.status_code == 422 and fault in answer.text and ">The folder, as a ZIP file<" in answer.text


def test_a_previewed_flow_is_not_taken_for_the_version_that_later_gets_its_id(folder):
    """SQLite gives out an id again after a rollback, and another process's publish clears no cache here."""
    command("apply", folder, "--dry-run")
    flow = Flow.objects.create(name="other")
    definition = {"name": "other", "nodes": {"say": {"tool": "echo"}}}
    published = FlowVersion.objects.bulk_create(
        FlowVersion(flow=flow, number=number, definition=definition) for number in (1, 2)
    )
    assert [versions.plan_of(each.pk).name for each in published] == ["other", "other"]


def test_two_channels_with_one_address_are_exported_and_applied_as_two(users, settings, tmp_path):
    settings.TOOLSNODE_BASE_URL = "https://flows.example.com"
    Queue.objects.get_or_create(name="default")
    for seconds in (10, 20):
        Channel.objects.create(queue_id="default", kind="slack", address=SLACK, digest_seconds=seconds)
    command("export", tmp_path)
    for _time in range(2):
        assert command("apply", tmp_path)[0] == ""
    assert list(Channel.objects.order_by("pk").values_list("digest_seconds", flat=True)) == [10, 20]

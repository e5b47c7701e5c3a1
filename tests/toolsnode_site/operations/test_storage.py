"""The storage of attachments under real servers and workers."""

import json

from tests.support.services import S3
from tests.support.waiting import until
from tests.toolsnode_site.operations.paused_with_file import TOOLS, download, finish, pause, upload
from tests.toolsnode_site.operations.test_manual import run_block
from tests.toolsnode_site.operations.test_moving import every_row


def ready(site):
    return site.api().get(f"{site.url}/readyz").json()


def test_an_embedded_site_moves_with_its_files_to_a_cluster_on_s3(deploy, new_storage):
    old, bucket = deploy(env=TOOLS), new_storage("s3")
    run, _ = pause(old), upload(old, b"another")
    old.server.stop()
    cluster = deploy("cluster", seeded=False, start=False, env={**TOOLS, "TOOLSNODE_STORAGE_URL": bucket.url})
    first = min(old.home.glob("attachments/??/*/content"))
    original = first.read_bytes()
    first.write_bytes(original.swapcase())
    refused = cluster.cli("move", old.home, check=False)
    assert (refused.returncode, "missing or damaged" in refused.stderr) == (1, True)
    assert not (old.home / "moved").exists()

    first.write_bytes(original)
    assert '{"copied": 1, "present": 1, "missing": 0}' in cluster.cli("move", old.home).stderr
    assert every_row(cluster) == every_row(old)
    cluster.tokens = old.tokens
    cluster.start()
    assert finish(cluster, run) == b"AN INVOICE"
    assert (len(bucket.files()), ready(cluster)["storage"]) == (3, True)

    # The task still holds the invoice. The upload that nothing used goes, and so does what the run made.
    prune = ("prune", "--days", 0)
    no_grace = {"TOOLSNODE_ATTACHMENT_GRACE_SECONDS": 0}
    assert json.loads(cluster.cli(*prune, "--dry-run", env=no_grace).stdout)["attachments"] == 2
    assert json.loads(cluster.cli(*prune, env=no_grace).stdout)["attachments"] == 2
    assert [path.read_bytes() for path in bucket.files()] == [b"an invoice"]


def test_the_documented_change_of_storage_keeps_a_paused_run(deploy, new_storage):
    site, folder = deploy(env=TOOLS), new_storage("folder")
    run = pause(site)
    site.env.update(TOOLSNODE_STORAGE_URL=folder.url, OLD_STORAGE=site.home / "attachments")
    run_block(site, "$OLD_STORAGE")
    assert upload(site).status_code == 503  # This server was left running with the old storage.
    site.kill_all()
    site.start()
    assert (finish(site, run), len(folder.files())) == (b"AN INVOICE", 2)


def test_a_cluster_needs_no_storage_until_it_has_attachments_and_then_one_for_all(deploy):
    site = deploy("cluster", env={**TOOLS, "TOOLSNODE_HOME": "/dev/null/unwritable"})
    api = site.api("admin")
    plain = api.publish("{name: plain, nodes: {say: {tool: echo}}}")
    until(lambda: ready(site)["status"] == "ok")
    refused = upload(site)
    assert (refused.status_code, "Not a directory" in refused.text) == (503, True)
    assert json.loads(site.cli("prune", "--days", 1).stdout)["attachments"] == 0
    assert api.wait(api.start(plain))["status"] == "succeeded"

    def restart_server(home):
        site.server.kill()
        site.env["TOOLSNODE_HOME"] = site.folder / home
        site.start_server()

    restart_server("first host")
    run = pause(site)
    site.runner.kill()
    restart_server("second host")
    worker = site.start_worker()
    worker.wait_until(lambda: "the same TOOLSNODE_STORAGE_URL" in worker.output)
    for answer in (upload(site), download(site, run["input"]["file"])):
        assert (answer.status_code, "the same TOOLSNODE_STORAGE_URL" in answer.text) == (503, True)
    assert ready(site)["storage"] is False
    api.decide(api.tasks(run)[0])
    assert until(lambda: api.run(run)["steps"].get("shout", {}).get("error"))["kind"] == "storage"
    assert api.wait(api.start(plain))["status"] == "succeeded"
    assert not (site.folder / "second host").exists()


def test_an_outage_of_s3_is_a_503_that_ends_by_itself_and_shows_no_credential(deploy):
    with S3() as server:
        site = deploy(env={"TOOLSNODE_STORAGE_URL": server.url})
        file = upload(site).json()
        server.stop()
        answers = [upload(site), download(site, file)]
        assert [(each.status_code, "Retry-After" in each.headers) for each in answers] == [(503, True)] * 2
        assert ready(site)["storage"] is False
        server.start()
        until(lambda: ready(site)["storage"])
        assert download(site, file).content == b"an invoice"
    shown = site.server.output + "".join(each.text for each in answers)
    assert not any(secret in shown for secret in S3.CREDENTIALS.values())

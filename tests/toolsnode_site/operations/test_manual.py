"""The commands and the nginx configuration of docs/deployment.md, run as they are written."""

import re
import shlex
import shutil
import socket
import ssl
import subprocess
import uuid

import httpx
import trustme
from websockets.sync.client import connect

from tests.support.accounts import PASSWORD
from tests.support.deployment import COMMAND, ROOT
from tests.support.processes import Process, free_port, require
from tests.toolsnode_site.operations.paused_with_file import TOOLS, finish, pause

BLOCKS = re.findall(r"(?s)```\w+\n(.*?)```", (ROOT / "docs/deployment.md").read_text())


def block(words):
    (found,) = (each for each in BLOCKS if words in each)
    return found


def follow(site, program):
    require(program, program)
    run_block(site, f"{program} ")


def run_block(site, words):
    script = f'toolsnode() {{ {shlex.join(COMMAND)} "$@"; }}\n' + block(words)
    subprocess.run(["sh", "-ec", script], env=site.environ(), cwd=site.folder, check=True)


def test_a_backup_of_a_live_site_restores_a_paused_run_and_its_file(deploy, mode):
    site = deploy(mode, env=TOOLS)
    api, run = site.api("admin"), pause(site)
    follow(site, "pg_dump" if mode == "cluster" else "sqlite3")
    api.decide(api.tasks(run)[0], "reject")
    site.kill_all()
    shutil.rmtree(site.home / "attachments")
    if mode == "cluster":
        site.env["DATABASE_URL"] = site.postgres.create_database(f"restored_{uuid.uuid4().hex}")
        follow(site, "pg_restore")
    else:
        site.env["TOOLSNODE_HOME"] = shutil.copytree(site.folder / "backup", site.folder / "restored")
    site.start()
    assert api.run(run) == run
    assert finish(site, run) == b"AN INVOICE"
    assert api.run(run)["steps"]["ask"]["source"] == "human"


def start_nginx(site, plain, secure):
    """Returns a TLS context that trusts it."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(site.folder / "certificate.pem")
    certificate.private_key_pem.write_to_path(site.folder / "key.pem")
    config = block("proxy_pass")
    for written, here in {
        ":8000": f":{site.port}",
        "listen 80": f"listen 127.0.0.1:{plain}",
        "listen 443": f"listen 127.0.0.1:{secure}",
        "/etc/toolsnode": str(site.folder),
    }.items():
        config = config.replace(written, here)
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid pid; events {{}} http {{access_log off; {folders} {config}}}"
    (site.folder / "nginx.conf").write_text(main)
    command = [require("nginx", "nginx", "/usr/sbin/nginx"), "-p", site.folder, "-c", "nginx.conf"]
    site.processes.append(nginx := Process([*command, "-e", "stderr"], site.folder / "nginx.log"))

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", secure)) == 0

    nginx.wait_until(listens)
    authority.configure_trust(context := ssl.create_default_context())
    return context


def test_redirects_forms_and_sockets_work_behind_nginx(deploy):
    site = deploy(env={"TOOLSNODE_HTTPS": "on", "TOOLSNODE_SIGN_IN_ATTEMPTS": 1})
    plain, secure = free_port(), free_port()
    tls, url = start_nginx(site, plain, secure), f"https://127.0.0.1:{secure}"
    with httpx.Client(base_url=url, verify=tls, trust_env=False, timeout=60) as client:
        insecure = client.get(f"http://127.0.0.1:{plain}/login/", headers={"X-Forwarded-Proto": "https"})
        assert insecure.headers["location"].startswith("https://")
        assert client.get("/runs/", follow_redirects=True).url == f"{url}/login/?next=/runs/"

        def sign_in(name, **headers):
            form = {
                "username": name,
                "password": PASSWORD,
                "csrfmiddlewaretoken": client.cookies["csrftoken"],
            }
            return client.post("/login/", data=form, headers={"Origin": url, **headers}).status_code

        assert [sign_in("nobody", **{"X-Forwarded-For": f"192.0.2.{n}"}) for n in (1, 2)] == [200, 429]
        assert sign_in("admin", Origin="https://example.com") == 403
        assert sign_in("admin") == 302
        assert all(cookie.secure for cookie in client.cookies.jar)
        cookie = {"Cookie": f"sessionid={client.cookies['sessionid']}"}
    address = f"wss://127.0.0.1:{secure}/ws/inbox/"
    with connect(address, ssl=tls, origin=url, additional_headers=cookie, proxy=None) as live:
        assert "hx-partial" in live.recv(30)

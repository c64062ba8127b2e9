"""What an operator sees of a real site: its checks, its log and its readiness."""

import json
import re
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from tests import chromium
from tests.compatibility.sites import EMBEDDED
from tests.e2e.site import Site, wait_for

SECRET = "5ec7e7" * 8
UNITS = sorted((Path(__file__).parents[2] / "docs/examples").glob("batchyard*"))


def test_https_site_passes_djangos_checks_and_sends_pages_to_https(tmp_path):
    with Site(tmp_path, EMBEDDED | {"BATCHYARD_SITE_URL": "https://localhost"}) as site:
        checked = site.manage("check", "--deploy", "--fail-level", "DEBUG")
        plain = requests.get(f"{site.url}/login/", allow_redirects=False)
        proxied = requests.get(f"{site.url}/login/", headers={"X-Forwarded-Proto": "https"})
        of_a_host = requests.post(f"{site.url}/dispatch/v1/sync/", allow_redirects=False)

    assert "no issues (0 silenced)" in checked.stdout
    assert plain.headers["Location"] == "https://localhost/login/"
    assert "max-age=2592000" in proxied.headers["Strict-Transport-Security"]
    assert of_a_host.status_code == 401


@pytest.mark.parametrize("style", ["text", "json"])
def test_no_process_logs_a_secret_even_when_requests_crash(tmp_path, s3, style):
    bucket = s3.new_bucket()
    env = {"BATCHYARD_LOG_FORMAT": style, "BATCHYARD_LOG_LEVEL": "DEBUG"}
    with Site(tmp_path, EMBEDDED | bucket | env) as site:
        token, agent = site.add_user("submitter", "--scripts"), site.start_agent()
        (tmp_path / "big").write_bytes(bytes(3 * 2**20))
        keys = {"files": [tmp_path / "big"], "outputs": ["out"]}
        site.client(token).submit(command=["sh", "-c", "cat big big > out"], **keys).wait()
        with requests.Session() as browser:
            browser.get(f"{site.url}/login/")
            form = {"username": "submitter", "password": site.passwords["submitter"]}
            form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
            with closing(sqlite3.connect(site.data / "batchyard.sqlite3")) as database:
                for table in ("invitation", "submitter", "host"):
                    database.execute(f"ALTER TABLE scheduler_{table} RENAME TO gone_{table}")
            crashes = [
                browser.get(f"{site.url}/join/byi_{SECRET}/"),
                browser.get(f"{site.url}/password/reset/1-cx4a-{SECRET}/"),
                browser.post(f"{site.url}/login/?code={SECRET}", form),
                browser.get(f"{site.url}/api/v1/me/", headers={"Authorization": f"Bearer {token}"}),
            ]
        assert [answer.status_code for answer in crashes] == [500, 500, 500, 503]
        with socket.create_connection(("127.0.0.1", urlsplit(site.url).port)) as raw:
            raw.sendall(f"GET /join/byi_{SECRET}/\r\n\r\n".encode())  # gunicorn refuses this.
            raw.recv(100)
        site.server.expect("Invalid request")

    log = site.server.output
    assert "/join/byi_[hidden]/" in log
    for secret in [SECRET, site.passwords["submitter"], bucket["AWS_SECRET_ACCESS_KEY"]]:
        assert secret not in log + agent.output
    assert not re.search(r"by[a-z]_[0-9a-f]{16}|Signature[=:]", log + agent.output)
    if style == "json":
        lines = [json.loads(line) for line in log.splitlines()[2:-1]]  # `serve` prints three.
        assert {"gunicorn", "celery-quick", "celery-beat"} <= {line["process"] for line in lines}


def readiness(site):
    return requests.get(f"{site.url}/readyz", timeout=10).json()


def test_readiness_names_missing_workers_and_a_broker_that_hangs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        env = {"REDIS_URL": f"redis://127.0.0.1:{mute.getsockname()[1]}/0"}
        with closing(Site(tmp_path, EMBEDDED | env)) as site:
            site.migrated().start("--roles", "web")

            assert readiness(site)["down"] == ["broker", "worker", "beat"]
            assert requests.get(f"{site.url}/healthz").ok
            del site.env["REDIS_URL"]  # There is nothing to clear out of it.


def test_whole_site_is_ready_and_its_pages_keep_to_the_policy(tmp_path):
    with Site(tmp_path) as site, chromium.launched() as browser:
        token = site.add_user("admin", "--admin")
        wait_for(lambda: readiness(site)["ready"], "readiness")
        metrics = requests.get(f"{site.url}/metrics", headers={"Authorization": f"Bearer {token}"})
        assert 'batchyard_part_up{part="beat"} 1.0' in metrics.text

        page, blocked = browser.new_page(base_url=site.url), []
        page.on("console", lambda m: "Content Security Policy" in m.text and blocked.append(m.text))
        page.goto("/login/")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", site.passwords["admin"])
        with page.expect_navigation():
            page.press("[name=password]", "Enter")
        for address in ["/admin/", "/admin/scheduler/submitter/1/change/", "/api/v1/docs/"]:
            page.goto(address)
        page.click("#operations-me-me_retrieve .opblock-summary-control")
        page.click(".try-out__btn")
        page.click(".execute")
        page.wait_for_selector(".live-responses-table >> text=quota_bytes")
        assert blocked == []

        inline = "Object.assign(document.createElement('script'), {text: 'window.ran = true'})"
        page.evaluate(f"document.head.append({inline})")
        assert page.evaluate("window.ran") is None
        assert blocked


def test_example_units_are_valid(tmp_path):
    programs = str(Path(sys.executable).parent)
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/batchyard/bin", programs))

    done = Site(tmp_path, EMBEDDED).run(["systemd-analyze", "verify", *tmp_path.iterdir()])

    assert len(UNITS) == 4
    assert "batchyard" not in done.stderr

"""Two web nodes behind nginx, two workers and two beats, with no disk in common."""

import hashlib
import os
import random
from pathlib import Path

import psycopg
import pytest
import requests

from tests.deployment.nginx import Nginx
from tests.e2e.site import Site, wait_for

pytestmark = pytest.mark.skipif(
    not (os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL")),
    reason="it needs PostgreSQL and Redis: use .ci/with-services",
)

MB = 1_000_000
JOBS = 12
INPUT = random.Random(0).randbytes(40 * MB)
APP = """
name = "stamps"
command = ["sh", "stamp.sh", "{number}", "{folder}"]
files = ["stamp.sh"]
outputs = ["stamped"]
params.folder.type = "text"
"""
# The first job's output needs two parts. The later jobs wait at a gate, and the last at another.
JOB = """
echo "$1" >> "$2/runs"
while [ "$1" -ge 4 ] && [ ! -e "$2/gate" ]; do sleep 0.1; done
while [ "$1" = 11 ] && [ ! -e "$2/last-gate" ]; do sleep 0.1; done
{ echo "$1"; if [ "$1" = 0 ]; then cat big big; else head -c 3000000 big; fi; } > stamped
"""
HOOKS = f"""
import hashlib

def prepare_batch(batch):
    for number in range({JOBS}):
        batch.add_job(str(number), params={{"number": number}})
    return hashlib.sha256(batch.files["big"].read_bytes()).hexdigest()
"""


def expected(number):
    return b"%d\n" % number + (INPUT[: 3 * MB] if number else 2 * INPUT)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def nginx(tmp_path, monkeypatch):
    with Nginx(tmp_path / "nginx") as nginx:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", nginx.certificate)
        yield nginx


@pytest.fixture
def cluster(tmp_path, s3, nginx):
    shared = {
        "BATCHYARD_SECRET_KEY": "the same on every node" * 3,
        "BATCHYARD_SITE_URL": nginx.url,
        "BATCHYARD_WEB_WORKERS": "1",
    }
    site = Site(tmp_path / "site", s3.new_bucket() | shared)
    site.url = nginx.url
    try:
        yield site
    finally:
        site.close()


def install_app(site):
    (folder := site.folder / "app").mkdir()
    for name, text in {"app.toml": APP, "stamp.sh": JOB, "hooks.py": HOOKS}.items():
        (folder / name).write_text(text)
    site.manage("addapp", folder)


def upload_through_a_kill(site, token, web, address):
    """Send the start of the input to one node, kill that in mid-request, and go on by nginx."""
    tus = {"Authorization": f"Bearer {token}", "Tus-Resumable": "1.0.0"}
    length = {"Upload-Length": str(len(INPUT))}
    url = requests.post(f"{site.url}/api/v1/uploads/", headers=tus | length).headers["Location"]

    def offset():
        return int(requests.head(url, headers=tus).headers["Upload-Offset"])

    def patch(url, start, body):
        headers = {"Upload-Offset": str(start), "Content-Type": "application/offset+octet-stream"}
        return requests.patch(url, body, headers=tus | headers)

    class Fatal:
        def __len__(self):
            return len(INPUT)

        def __iter__(self):
            yield INPUT[: 20 * MB]
            wait_for(offset, "a piece to be stored")
            web.kill_all()

    with pytest.raises(requests.ConnectionError):
        patch(url.replace(site.url, f"http://{address}"), 0, Fatal())
    assert 0 < (kept := offset()) < len(INPUT)
    assert patch(url, kept, INPUT[kept:]).status_code == 204
    return url


def test_a_batch_runs_right_while_a_web_node_and_a_worker_are_killed(cluster, nginx, tmp_path):
    def start_web(number):
        return cluster.start_node(f"web-{number}", "--roles=web", "--bind", nginx.nodes[number])

    # All at once on an empty database, so each finds it in need of migrating.
    webs = [start_web(number) for number in range(2)]
    workers = [cluster.start_node(f"worker-{n}", "--roles=worker,beat") for n in range(2)]
    for node in cluster.nodes:
        node.expect("Batchyard is")
    token = cluster.add_user("submitter")
    install_app(cluster)
    upload = upload_through_a_kill(cluster, token, webs[0], nginx.nodes[0])
    start_web(0).expect("Batchyard is")
    agents = [cluster.start_agent(), cluster.start_agent()]

    batch = cluster.client(token).submit(
        app="stamps",
        params={"folder": str(tmp_path)},
        files=[{"name": "big", "upload": upload}],
        copies=False,  # A job whose output the killed worker was checking is late enough for one.
    )
    wait_for(lambda: batch.refresh().counts["succeeded"] == 4, "the jobs before the gate")
    (tmp_path / "gate").touch()
    wait_for(lambda: len((tmp_path / "runs").read_text().split()) > 8, "more jobs to start")
    webs[1].kill_all()
    workers[0].kill_all()
    assert batch.refresh().state == "active"
    (tmp_path / "last-gate").touch()
    assert batch.wait().ok

    by_hosts = [line for line in nginx.log() if line["path"].startswith("/dispatch/")]
    assert max(int(line[way]) for line in by_hosts for way in ("taken", "sent")) < MB / 10
    assert {line["nodes"] for line in by_hosts} >= set(nginx.nodes)
    assert sorted(map(int, (tmp_path / "runs").read_text().split())) == list(range(JOBS))
    with psycopg.connect(cluster.env["DATABASE_URL"]) as database:
        ran = "SELECT state, count(*) FROM scheduler_attempt WHERE state <> 'returned' GROUP BY 1"
        assert database.execute(ran).fetchall() == [("accepted", JOBS)]
    assert batch.prepared == sha256(INPUT)
    batch.fetch(tmp_path / "back")
    for number in range(JOBS):
        back = Path(tmp_path, "back", str(number), "stamped").read_bytes()
        assert sha256(back) == sha256(expected(number))
    cluster.verify()
    assert not list(cluster.folder.glob("*/files/*"))
    for process in [*cluster.nodes, *agents]:
        assert "Traceback" not in process.output
        assert "X-Amz" not in process.output


def test_a_node_that_disagrees_says_so_and_does_not_start(cluster, s3):
    first = cluster.migrated().start_node("first", "--roles=beat")
    first.expect("running as beat")
    other = s3.new_bucket() | {"BATCHYARD_SECRET_KEY": "", "REDIS_URL": ""}

    stranger = cluster.start_node("stranger", "--roles=beat", env=other)

    assert stranger.wait(60) == 1
    for fault in ("another secret key", "keeps its files elsewhere", "another queue"):
        assert f"{cluster.folder / 'first'} (beat)" in stranger.expect(f".*{fault}")[0]
    first.stop()
    cluster.start_node("stranger", "--roles=beat", env=other).expect("running as beat")


def test_nginx_logs_no_secret_of_an_address(nginx):
    for path in ("/join/secret/", "/password/reset/1-secret/", "/a?b=secret"):
        nginx.get(path)

    paths = [line["path"] for line in wait_for(lambda: nginx.log()[2:] and nginx.log())]

    assert paths == ["/join/-", "/password/reset/-", "/a"]


def test_nginx_quotes_no_secret_when_the_nodes_are_down(nginx):
    upload = f"{nginx.url}/boinc/upload/0?ticket=secret"
    unsent = {"Content-Length": str(10**10)}  # It is neither refused for its size nor awaited.
    with requests.Session() as session:
        request = requests.Request("POST", upload).prepare()
        request.headers.update(unsent)
        assert session.send(request, verify=nginx.certificate, timeout=10).status_code == 502
    for path in (
        *("/lookup_account.php?passwd_hash=secret", "//get_output.php?auth=secret"),
        *("/boinc/download/0?ticket=secret", "/join/secret/", "/password/reset/1-secret/", "/?a"),
    ):
        assert nginx.get(path).status_code == 502

    assert "GET /?a" in nginx.process.output
    assert "secret" not in nginx.process.output

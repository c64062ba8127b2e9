"""How ``serve`` and ``demo`` start, recover and stop."""

import signal
import sys
from pathlib import Path

import pytest
import requests

from tests.e2e.site import SERVER, Process, alive, wait_for


def run_demo(site):
    site.start(command="demo")
    site.server.expect("Still serving")
    return site.server.expect(r"Password: (\S+)")[1]


def signs_in(url, username, password):
    with requests.Session() as browser:
        page = browser.get(f"{url}/admin/login/")
        form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        browser.post(page.url, form | {"username": username, "password": password})
        return "sessionid" in browser.cookies


def test_demo_runs_its_batch_and_finds_it_the_second_time(new_site):
    password = run_demo(new_site)
    results = Path(new_site.server.expect(r"Results: (.+)")[1])
    processes = new_site.server.descendants()

    assert "finished: 12 of 12 jobs succeeded" in new_site.server.output
    assert len(list(results.glob("part-*/stats.tsv"))) == 12
    assert signs_in(new_site.url, "admin", password)
    assert (new_site.data / "demo-password").stat().st_mode & 0o777 == 0o600
    rival = new_site.manage("demo", "--bind", "127.0.0.1:0", check=False)
    assert "Another server is already running" in rival.stderr

    new_site.server.send_signal(signal.SIGINT)
    assert new_site.server.wait(30) == 0
    wait_for(lambda: not alive(processes), "everything to stop")

    assert run_demo(new_site) == password
    assert "earlier run, number 1." in new_site.server.output
    new_site.server.expect("Host 1 of pool home")
    assert "Traceback" not in new_site.server.output


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux kills children with their parent")
def test_dead_children_are_restarted_and_none_outlives_the_server(own_site, tmp_path):
    (app := tmp_path / "app").mkdir()
    (app / "app.toml").write_text(
        'name = "pauses"\ncommand = ["true"]\nparams.pause.type = "integer"'
    )
    (app / "hooks.py").write_text(
        "import time\ndef prepare_batch(b):\n  b.progress(0.5)\n  time.sleep(b.params['pause'])"
    )
    own_site.start("--local-host").manage("addapp", app)
    client = own_site.client(own_site.add_user("submitter"))

    for child in [c for c in own_site.server.descendants() if c.ppid() == own_site.server.pid]:
        child.kill()
    wait_for(lambda: own_site.server.output.count("Starting it again") == 6, "six restarts")
    assert client.submit(app="pauses", params={"pause": 0}).wait().ok

    for end in (own_site.stop, own_site.kill):
        if own_site.server.poll() is not None:
            own_site.start("--local-host")
        endless = client.submit(app="pauses", params={"pause": 3600})
        wait_for(lambda batch=endless: batch.refresh().progress["fraction"], "the hook to start")
        processes = own_site.server.descendants()
        end()
        wait_for(lambda left=processes: not alive(left), "everything to stop")


def test_two_servers_can_start_at_once_on_one_new_data_folder(new_site):
    second = Process(
        [*SERVER, "serve", "--bind", "0"], new_site.folder / "second.log", new_site.env
    )
    try:
        token = new_site.start("--local-host").add_user("submitter", "--scripts")
        other_door = {"BATCHYARD_URL": second.expect(r"serving at (\S+)")[1]}
        new_site.cli("submit", "--wait", "--", "true", token=token, env=other_door)
    finally:
        second.stop()

    assert requests.get(f"{new_site.url}/healthz").status_code == 200
    assert "Traceback" not in second.output + new_site.server.output

"""``batchyard broadcast`` with a real pipe, a real Ctrl-C, and agents."""

import hashlib
import json
import os
import re
import signal
import subprocess

from tests.e2e.site import CLIENT, PATIENCE, wait_for


def test_stream_reaches_hosts_while_it_is_read_and_ctrl_c_leaves_nothing(live, cli, sdk, tmp_path):
    data = os.urandom(3_000_000)
    digest = hashlib.sha256(data).hexdigest()

    def cached(pattern):
        return sorted(live.folder.glob(f"host-[12]/cache/{pattern}"))

    def begin():
        sender = subprocess.Popen(
            [*CLIENT, "broadcast", "-", "--pool", "home", "--json"],
            env=live.env | {"BATCHYARD_URL": live.url, "BATCHYARD_TOKEN": live.token},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A suite that a shell has put in the background ignores Ctrl-C, and so would this.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        sender.stdin.write(data[:1_000_000])
        sender.stdin.flush()
        wait_for(lambda: [p.stat().st_size for p in cached("stream-*")] == [1_000_000] * 2)
        return sender

    with begin() as sender:
        sender.send_signal(signal.SIGINT)
        assert sender.wait(PATIENCE) == 130
    assert list(sdk.broadcasts()) == []
    wait_for(lambda: not cached("stream-*"), "the hosts to drop their parts")

    with begin() as sender:
        report = json.loads(sender.communicate(data[1_000_000:], PATIENCE)[0])
    assert (sender.returncode, report["sha256"], report["hosts"]["ready"]) == (0, digest, 2)
    assert [path.read_bytes() for path in cached(digest)] == [data] * 2

    inodes = {path.stat().st_ino for path in cached(digest)}
    (tmp_path / "db.bin").write_bytes(data)
    assert sdk.preview(command="true", files="db.bin")["missing"] == []
    batch = sdk.submit(command="ls -i db.bin", files="db.bin")
    batch.wait(PATIENCE)
    assert int(re.search(r"(\d+) db.bin", cli("logs", batch.id, "1").stdout)[1]) in inodes
    sdk.get_broadcast(report["id"]).remove()

"""Virtual machines, always emulated. Each boot takes seconds, so a test checks much."""

import gzip
import lzma
import signal
from contextlib import closing

import psutil
import pytest

from batchyard.agent import progress
from batchyard.agent.runners import guest
from batchyard.wire import Outcome
from tests.e2e.site import alive, wait_for
from tests.runners import images
from tests.runners.harness import Host, need

HANGS = b"\xf4\xeb\xfd".ljust(510, b"\0") + b"\x55\xaa" + bytes(1 << 20)
GIVES_UP = b"\xcd\x18" + HANGS[2:]


@pytest.fixture(scope="module")
def disk(image_for, tmp_path_factory):
    path = tmp_path_factory.mktemp("disk") / "disk.img"
    path.write_bytes(image_for("qemu")["files"]["disk"])
    return path


@pytest.fixture(scope="module")
def host(disk, tmp_path_factory):
    defaults = {"vm": "disk", "files": {"disk": gzip.compress(disk.read_bytes(), 1)}}
    with closing(Host(tmp_path_factory.mktemp("a,host"), "qemu", defaults=defaults)) as host:
        yield host


def machines_of(folder):
    processes = psutil.process_iter(["name", "cmdline"])
    named = (p for p in processes if p.info["name"].startswith("qemu-system"))
    return alive(
        p for p in named if folder.name in str(p.info["cmdline"]) and "stdio" in p.info["cmdline"]
    )


def test_job_runs_in_the_guest_with_its_folder_and_leaves_the_image_as_it_was(host, disk):
    script = b"""#!/bin/sh
        printf '%s|' "$@" "$BATCHYARD_JOB" "$(cat in)" "$(ls | xargs)" "$(ls /sys/class/net)"
        echo 0.5 > "$BATCHYARD_PROGRESS"; echo oops >&2; echo done > out; echo changed > in
        dd if=/dev/zero of=/dev/vda count=9 conv=fsync 2>/dev/null && test -b /dev/vda && exit 3
    """
    odd = "$(id) \"a', b"

    run = host.run(["go", odd], {"go": script, "in": b"A"}, job=odd)
    missing = host.run(["no-such-program"])

    assert (run.code, run.read("out"), progress.read(run.attempt.folder)) == (3, "done\n", 0.5)
    assert (run.attempt.folder / "stdout").read_text() == f"{odd}|{odd}|A|go in|lo|"
    assert "The test's guest is up.\n" in run.stderr
    assert "oops\n" in run.stderr
    cause = "no-such-program: No such file or directory in the image"
    assert missing.failure == (Outcome.NOT_STARTED, cause)
    assert [(image / "disk").read_bytes() for image in host.images()] == [disk.read_bytes()]
    assert b"A" in [path.read_bytes() for path in host.shelf.folder.iterdir()]


def test_panic_ends_the_attempt_and_terminate_reaches_the_job(host, disk, tmp_path):
    images.run("qemu-img", "convert", "-c", "-O", "qcow2", disk, tmp_path / "disk")
    saver = "trap 'sleep 1; echo yes > saved; exit' TERM; ls /sys/class/net > up; sleep 600 & wait"
    panicking = host.run("echo c > /proc/sysrq-trigger", {"disk": (tmp_path / "disk").read_bytes()})
    run = host.run(
        ["sh", "-c", 'echo Kernel panic - not syncing >&2; sh -c "$0"; :', saver], network=True
    )

    line = "Kernel panic - not syncing: sysrq triggered crash"
    assert panicking.failure == (Outcome.KERNEL_PANIC, line)
    assert line in panicking.stderr

    job = run.once_it_wrote("up")
    job.pause()
    [machine] = machines_of(run.attempt.folder)
    wait_for(lambda: machine.status() == psutil.STATUS_STOPPED, "QEMU to stop")
    job.terminate()
    assert (run.code, run.read("saved"), run.read("up")) == (-signal.SIGTERM, "yes\n", "eth0\nlo\n")
    assert not alive([machine])


def test_disk_that_never_runs_the_job_says_so(host, monkeypatch):
    stops = host.run("true", {"disk": lzma.compress(GIVES_UP)}).failure
    monkeypatch.setattr(guest, "BOOT_SECONDS", 0.5)
    hangs = host.run("true", {"disk": HANGS}).failure

    assert (stops[0], hangs[0]) == (Outcome.NOT_STARTED, Outcome.NOT_STARTED)
    assert "did not start the job before it stopped" in stops[1]
    assert "did not start the job in" in hangs[1]


@pytest.mark.parametrize("option", ["backing_file={},backing_fmt=raw", "data_file={}"])
def test_disk_that_refers_to_a_file_of_the_hosts_is_refused(host, tmp_path, option):
    (other := tmp_path / "other").write_bytes(HANGS)
    images.run(
        "qemu-img", "create", "-f", "qcow2", "-o", option.format(other), tmp_path / "d", "1M"
    )

    for content in (plain := (tmp_path / "d").read_bytes(), gzip.compress(plain)):
        assert host.run("true", {"disk": content}).failure == (
            Outcome.NOT_STARTED,
            "disk: it refers to another file. Make it whole with qemu-img convert",
        )


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not a disk that boots"), (b"\x1f\x8bno", "damaged"), (b"QFI\xfb", "qemu-img")],
)
def test_file_that_is_no_disk_is_refused(host, content, cause):
    outcome, detail = host.run("true", {"disk": content}).failure

    assert outcome is Outcome.NOT_STARTED
    assert cause in detail


def test_machine_does_not_outlive_an_agent_that_is_killed(server, agents, tmp_path, monkeypatch):
    need("qemu-system-x86_64")
    monkeypatch.setenv("BATCHYARD_RUNNERS", "qemu")
    server.add("true", {"disk.gz": gzip.compress(HANGS)}, vm="disk.gz")
    agent = agents.start("--no-kvm")
    machines = wait_for(lambda: machines_of(tmp_path), "the machine")

    agent.kill()

    wait_for(lambda: not alive(machines), "the machine to end")

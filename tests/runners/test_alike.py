"""What holds for a job under each runner that shares the host's kernel."""

import os
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from batchyard.agent import progress
from batchyard.agent.gpus import Gpu
from batchyard.agent.runners.isolation import COPY_BYTES
from batchyard.wire import Outcome
from tests.e2e.site import alive, wait_for
from tests.runners.harness import PROGRAM_OF, need

ISOLATING = ["sandbox", "podman", "sif"]
everywhere = pytest.mark.parametrize("host", ["plain", *ISOLATING], indirect=True)
isolated = pytest.mark.parametrize("host", ISOLATING, indirect=True)

SCATTER = """
echo 'echo up > $1; while :; do sleep 0.05; done' > loop
(setsid sh loop orphan {0} &); env -i PATH=$PATH setsid sh loop bare {0} & sh loop child {0}; :
"""


def with_word(word):
    """The processes that have this among their arguments."""
    return alive(p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ()))


def stopped(process):
    with suppress(psutil.NoSuchProcess):
        # A shell that has just called vfork waits, in this state, for its frozen child.
        return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_DISK_SLEEP)
    return True


@everywhere
def test_a_command_can_name_as_many_files_as_a_step_gathers(host):
    words = [f"{n}/it's $(here)\n" for n in range(10_000)]

    assert host.run(["printf", "%s", *words]).stdout == "".join(words)


@everywhere
def test_job_gets_its_words_files_and_variables_unchanged(host):
    script = b'#!/bin/sh\nprintf "%s|" "$@" "$BATCHYARD_JOB" "$(cat - in/a)"; echo oops >&2\n'
    script += b'echo 0.5 > "$TMPDIR/p"; mv "$TMPDIR/p" "$BATCHYARD_PROGRESS"; echo done > out\n'
    odd = "$(id) `id` \"a', b=c"

    run = host.run(["go", odd, "--rm", "*"], {"go": script, "in/a": b"A"}, job=odd)

    assert (run.stdout, run.stderr) == (f"{odd}|--rm|*|{odd}|A|", "oops\n")
    assert (run.read("out"), progress.read(run.attempt.folder)) == ("done\n", 0.5)
    assert (run.attempt.job_folder / "out").stat().st_uid == os.getuid()
    assert run.attempt.process is None


@pytest.mark.parametrize("host", ["plain", "sandbox"], indirect=True)
def test_a_log_that_is_also_opened_by_name_is_not_garbled(host):
    run = host.run(
        "echo 1 >&2; echo 2 >> /dev/stderr; echo 3 >&2; echo lost; echo a > /dev/stdout; echo b"
    )

    assert (run.stdout, run.stderr) == ("a\nb\n", "1\n2\n3\n")


@everywhere
def test_exit_codes_and_signals_are_the_jobs_own(host):
    codes = {f"exit {code}": code for code in (1, 125, 127, 255)}
    codes |= {"kill -KILL $$": -signal.SIGKILL, "kill -TERM $$": -signal.SIGTERM}
    if host.runner in ("plain", "sandbox"):
        codes["exit 137"] = 137

    runs = {command: host.run(command) for command in codes}

    assert {command: run.code for command, run in runs.items()} == codes
    assert {run.stderr for run in runs.values()} == {""}


@everywhere
@pytest.mark.parametrize(
    ("command", "files", "cause"),
    [
        (["no-such-program"], {}, "no-such-program: No such file or directory"),
        (["/no/such"], {}, "/no/such: No such file or directory"),
        (["run"], {"run": b"#!/bin/sh\r\ntrue\r\n"}, "Windows line ends"),
        (["run"], {"run": b"#!/no/perl\n"}, "interpreter /no/perl"),
        (["run"], {"run": b"true\n"}, "no #! line"),
        (["echo", "\0"], {}, "null byte"),
    ],
)
def test_job_that_cannot_start_says_why(host, command, files, cause):
    outcome, detail = host.run(command, files).failure

    assert outcome is Outcome.NOT_STARTED
    assert cause in detail


@isolated
def test_program_that_only_the_host_has_is_said_to_be_missing_inside(host):
    _, detail = host.run([__file__]).failure

    assert detail.endswith("in this host's sandbox" if host.runner == "sandbox" else "in the image")


@everywhere
def test_pause_resume_and_kill_reach_processes_that_have_scattered(host, tmp_path):
    run = host.run(SCATTER.format(tmp_path))
    job = run.once_it_wrote("orphan", "bare", "child")

    job.pause()
    wait_for(lambda: all(map(stopped, with_word(str(tmp_path)))), "all to stop")
    loops = with_word(str(tmp_path))
    assert len(loops) >= 3

    job.resume()
    wait_for(lambda: not any(map(stopped, alive(loops))), "all to go on")

    job.pause()
    job.kill()
    assert run.code == -signal.SIGKILL
    wait_for(lambda: not with_word(str(tmp_path)), "all to end")


@everywhere
def test_terminate_lets_every_process_save_its_state_even_when_paused(host):
    saver = b"trap 'sleep 0.3; echo once >> saved; exit' TERM; echo up > up\n"
    saver += b"while :; do sleep 0.05; done"
    run = host.run("setsid sh saver; echo never", {"saver": saver})
    job = run.once_it_wrote("up")

    job.pause()
    job.terminate()

    assert (run.code, run.read("saved")) == (-signal.SIGTERM, "once\n")


@everywhere
def test_nothing_outlives_the_job(host, tmp_path):
    leave = (
        f"setsid sh -c 'echo > up; sleep 60; :' {tmp_path} & until [ -e up ]; do sleep 0.01; done"
    )

    assert host.run(leave).code == 0

    wait_for(lambda: not with_word(str(tmp_path)), "the stray to end", seconds=40)


@everywhere
def test_memory_is_the_jobs_own_and_shared_pages_count_once(host):
    run = host.run(
        "big=$(head -c 20000000 /dev/zero | tr '\\0' x);"
        "for n in 1 2 3 4 5; do (echo up > $n; sleep 60; :) & done; wait"
    )
    job = run.once_it_wrote(*"12345")

    wait_for(lambda: job.memory_bytes() > 20e6, "the shares to settle")
    assert job.memory_bytes() < 80e6


@pytest.mark.parametrize("host", ["plain", "sandbox"], indirect=True)
def test_memory_counts_once_while_a_subprocess_is_being_started(host):
    """Until it executes its program, the child lives in its parent's memory. Here it is stuck."""
    script = """import os; big = b"x" * 60_000_000; os.mkfifo("never")
steps = [(os.POSIX_SPAWN_OPEN, 8, "up", os.O_CREAT, 0o600), (os.POSIX_SPAWN_OPEN, 9, "never", 0, 0)]
os.posix_spawn("/bin/true", ["true"], {}, file_actions=steps)"""
    run = host.run(["python3", "-Sc", script])
    wait_for(lambda: (run.attempt.job_folder / "up").exists() and run.attempt.process, "the child")

    assert 60e6 < run.attempt.process.memory_bytes() < 100e6
    run.attempt.process.kill()


@isolated
def test_peak_memory_is_seen(host):
    hold = "echo up > up; until [ -e seen ]; do sleep 0.05; done"
    run = host.run(f"dd if=/dev/zero bs=50M count=1 | {{ {hold}; }}")
    job = run.once_it_wrote("up")

    wait_for(lambda: job._peak > 50e6, "the runner to look")  # `peak_bytes` would make it look.
    (run.attempt.job_folder / "seen").touch()

    assert 50e6 < run.peak < 60e6


@isolated
def test_job_has_the_network_only_when_it_is_given(host):
    need("busybox")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        knock = f"echo hello | busybox nc 127.0.0.1 {listener.getsockname()[1]}"
        assert "refused" in host.run(knock).stderr

        run = host.run(knock, network=True)
        listener.settimeout(60)
        with listener.accept()[0] as caller:
            assert caller.recv(100) == b"hello\n"
        assert run.code == 0


@isolated
def test_job_sees_nothing_of_the_agent_or_of_other_jobs(host, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://me:agents-secret@127.0.0.1:9")
    host.workdir.credential_file.write_text("secret")
    other = host.run("echo up > up; echo > $TMPDIR/others; exec sleep 61")
    other.once_it_wrote("up")
    places = f"{host.workdir.path} {other.attempt.job_folder} /tmp/others /dev/shm/others"

    seen = host.run(
        f"for place in {places} {__file__}; do [ -e $place ] && echo VISIBLE $place; done;"
        "touch /bin/new /new && echo VISIBLE; env; cat /proc/[0-9]*/comm;"
        "grep CapEff /proc/$$/status"
    ).stdout

    assert not any(word in seen for word in ("VISIBLE", "agents-secret", "sleep", "python"))
    assert int(seen.split()[-1], 16) in (0, 2)  # CAP_DAC_OVERRIDE, for its image's files.
    other.attempt.process.kill()


@isolated
def test_job_cannot_change_an_input_that_others_share(host):
    files = {"big": bytes(COPY_BYTES), "a,b:c": bytes(COPY_BYTES), "small": bytes(2_000_000)}
    spoil = "chmod 777 big; ln big other; for f in *; do echo x >> $f; done; rm small; wc -c < big"

    run = host.run(spoil, files)

    assert int(run.stdout) == COPY_BYTES
    assert not (run.attempt.job_folder / "small").exists()
    sizes = {path.stat().st_size for path in host.shelf.folder.iterdir()}
    assert sizes >= {COPY_BYTES, 2_000_000}


@everywhere
def test_job_is_given_its_own_gpus(host):
    """With a stand-in for the device file, since any will do."""
    show = "echo $CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES; ls /dev/loop[01]"
    if not (os.path.exists("/dev/loop0") and os.path.exists("/dev/loop1")):  # noqa: PTH110
        pytest.skip("there are no loop devices to stand in for GPUs")

    printed = host.run(show, gpus=(Gpu("amd", "1", ("/dev/loop1",)),)).stdout.split()

    alone = host.runner != "plain"
    assert printed == (["/0/0", "/dev/loop1"] if alone else ["/1/0", "/dev/loop0", "/dev/loop1"])


@pytest.mark.parametrize("runner", ["plain", "sandbox", "podman", "apptainer"])
def test_nothing_outlives_an_agent_that_is_killed(
    runner, server, agents, container, tmp_path, monkeypatch
):
    need(PROGRAM_OF[runner])
    monkeypatch.setenv("BATCHYARD_RUNNERS", runner)
    image = "tool.tar" if runner in ("podman", "apptainer") else ""
    word, files = f"{tmp_path}-word", {"tool.tar": container.docker_archive()}
    attempt = server.add(SCATTER.format(word), files, own_command=True, image=image)
    agent = agents.start("--allow-scripts")
    folder = agents.work / "attempts" / attempt / "job"
    wait_for(lambda: all((folder / name).exists() for name in ("orphan", "bare", "child")))
    assert runner in server.enrolments[0].machine.runners
    helpers = psutil.Process(agent.pid).children(recursive=True)

    agent.kill()

    wait_for(lambda: not with_word(word) and not alive(helpers), "everything to end")
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(agents.work) in str(p.info)]

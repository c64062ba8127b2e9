from concurrent.futures import ThreadPoolExecutor

import pytest

from batchyard import listings, wire
from batchyard.agent.attempt import Attempt
from batchyard.agent.cache import Cache
from batchyard.agent.datasets import folders
from batchyard.agent.datasets.store import Datasets
from batchyard.agent.errors import Failed
from batchyard.agent.holdings import Holdings
from batchyard.agent.server import Server
from batchyard.wire import Outcome
from tests.agent.fake_dispatch import CREDENTIAL, sha256
from tests.agent.harness import eventually


def offered(server, files, name="db"):
    """A dataset that the server has. Files that end in .sh may be run."""
    listed = (listings.Listed(n, sha256(c), len(c), n.endswith(".sh")) for n, c in files.items())
    listing = listings.encode(listed)
    server.blobs |= {sha256(content): content for content in (listing, *files.values())}
    return wire.InputFile(name, sha256(listing), len(listing))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def spoil(path):
    path.chmod(0o644)
    path.write_bytes(b"?" * path.stat().st_size)


class Host:
    """The store of a work folder, in this process. A second one is the agent after a restart."""

    def __init__(self, server, folder, limit=10**6, copy=None):
        (folder / "cache").mkdir(exist_ok=True)
        self.server, self.holdings = server, Holdings()
        self.attempt = Attempt(server.add("true"), folder)
        server.live[self.attempt.id] = server.waiting.pop()
        cache = Cache(folder / "cache", limit, Server(server.url, CREDENTIAL, if_unauthorised=""))
        copies = [("db", copy)] if copy else []
        self.store = Datasets(folder / "datasets", cache, self.holdings, copies)

    def use(self, dataset):
        return self.store.use(self.attempt, dataset)

    def get(self, files, name="db"):
        """The folder, and how many downloads it took, with that of the list."""
        self.server.downloads.clear()
        with self.use(offered(self.server, files, name)) as folder:
            assert read(folder.path) == files
            return folder.path, len(self.server.downloads)


FILES = {"a": b"first", "sub/b": b"second"}


def test_job_reads_it_and_it_is_neither_its_disk_nor_its_output(pool):
    dataset = offered(pool, {"big": bytes(2 * 10**6), "bin/go.sh": b"#!/bin/sh\necho ran\n"})
    limits = wire.Limits(disk_bytes=10**6)

    report = pool.run("db/bin/go.sh > out", datasets=[dataset], outputs=["**"], limits=limits)

    assert (report.outcome, pool.files(report)) == (Outcome.EXITED, {"out": b"ran\n"})
    assert any(dataset.sha256 in (sync.holdings or ()) for sync in pool.syncs)


@pytest.mark.parametrize(
    "damage",
    [
        "echo x >> db/a",
        "touch -r db/a then; printf worse > db/a; touch -r then db/a",
        "ln db/a mine; printf worse > mine",
        "rm db/a",
        "touch db/new",
        "chmod +x db/a; rm db/a; ln -s /dev/null db/a",
    ],
)
def test_job_that_damages_it_spoils_no_later_job(pool, damage):
    dataset = offered(pool, {"a": b"sound"})

    spoiler = pool.run(f"chmod u+w db/ db/a; {damage}", datasets=[dataset])
    later = pool.run("ls db/; cat db/a", datasets=[dataset])

    assert (spoiler.exit_code, pool.files(later)["stdout"]) == (0, b"a\nsound")


def test_job_that_ran_beside_the_damage_loses_its_result(pool, tmp_path):
    dataset = offered(pool, {"a": b"shared"})
    script = f"touch {tmp_path}/up; until [ -e {tmp_path}/done ]; do sleep 0.01; done; cat db/a"
    reader = pool.add(script, datasets=[dataset])
    eventually((tmp_path / "up").exists)

    pool.run(f"chmod u+w db/a; echo x > db/a; touch {tmp_path}/done", datasets=[dataset])

    assert pool.report(reader).outcome is Outcome.HOST_ERROR
    assert pool.report(reader).detail == "In the dataset db, a was changed while the job ran"


def test_jobs_that_come_together_share_one_download(server, tmp_path):
    host, dataset = Host(server, tmp_path), offered(server, FILES)

    def path(_):
        with host.use(dataset) as folder:
            return folder.path

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(path, range(4)))) == 1
    assert len(server.downloads) == 3


def test_a_job_looks_at_no_file_of_a_big_dataset_until_one_is_written(
    server, tmp_path, monkeypatch
):
    host = Host(server, tmp_path)
    dataset = offered(server, {f"{n % 3}/{n}": b"same" for n in range(300)})
    with host.use(dataset) as folder, monkeypatch.context() as patch:
        patch.setattr(folders, "walk", None)
        with host.use(dataset) as again:
            assert again.check(was_writable=True) == ""

    spoil(folder.path / "2/5")

    assert folder.check().endswith("was changed")


def test_a_new_version_fetches_what_changed_and_pushes_out_the_oldest(server, tmp_path):
    host, big = Host(server, tmp_path, limit=2500), b"x" * 1000
    versions = [{"same": big, "own": bytes([n]) * 700} for n in range(3)]

    paths, downloads = zip(*map(host.get, versions), strict=True)

    assert (downloads, [path.exists() for path in paths]) == ((3, 2, 2), [False, True, True])
    assert host.holdings.digests == sorted(offered(server, v).sha256 for v in versions[1:])
    assert sum(path.stat().st_size for path in (tmp_path / "cache").iterdir()) == 2400


def test_one_in_use_is_never_pushed_out(server, tmp_path):
    host = Host(server, tmp_path, limit=12)
    with host.use(offered(server, FILES)) as folder:
        host.get({"other": b"1234567890"})
        assert read(folder.path) == FILES


def test_after_a_restart_it_is_still_held_and_only_damage_is_fetched(server, tmp_path):
    path, _ = Host(server, tmp_path).get(FILES)
    spoil(path / "a")

    host = Host(server, tmp_path)

    assert host.holdings.digests == [offered(server, FILES).sha256]
    assert host.get(FILES)[1] == 1


def test_without_hard_links_it_is_copied_once(server, tmp_path, monkeypatch):
    monkeypatch.setattr("batchyard.agent.entries.Entry.link", lambda entry, target: False)
    host = Host(server, tmp_path)
    path, _ = host.get(FILES)

    assert host.get(FILES) == (path, 0)
    spoil(path / "a")
    assert host.get(FILES)[1] == 0


def test_a_list_that_climbs_out_of_its_folder_is_refused(server, tmp_path):
    with pytest.raises(Failed, match="not a safe name"):
        Host(server, tmp_path).get({"../../out": b"x"})


def test_a_local_copy_is_shown_as_it_is_and_hashed_once_across_restarts(
    server, tmp_path, monkeypatch
):
    copy = write(tmp_path / "copy", FILES)
    assert Host(server, tmp_path, copy=copy).get(FILES) == (copy, 0)

    monkeypatch.setattr(folders, "sha256_of", None)
    host = Host(server, tmp_path, copy=copy)

    assert host.get(FILES) == (copy, 0)
    assert host.holdings.digests == [offered(server, FILES).sha256]


@pytest.mark.parametrize(
    ("change", "why", "downloads"),
    [
        (lambda copy: spoil(copy / "a"), "the content of a differs", 2),
        (lambda copy: (copy / "a").chmod(0o755), "the run bit of a differs", 1),
        (lambda copy: (copy / "a").unlink(), "it lacks a", 2),
        (lambda copy: write(copy, {"sub/private": b"!"}), "it also has sub/private", 1),
        (lambda copy: (copy / "link").symlink_to("a"), "link is a link", 1),
        (lambda copy: copy.rename(copy.with_name("gone")), "cannot be read", 3),
    ],
)
def test_a_local_copy_that_has_come_to_differ_is_not_shown_and_the_log_says_why(
    server, tmp_path, caplog, change, why, downloads
):
    host = Host(server, tmp_path, copy=(copy := write(tmp_path / "copy", FILES)))
    host.get(FILES)

    change(copy)

    path, count = host.get(FILES)
    assert (path != copy, count) == (True, downloads)
    assert why in caplog.text


def test_a_local_copy_that_is_updated_stands_in_for_the_new_version(server, tmp_path):
    host = Host(server, tmp_path, copy=(copy := write(tmp_path / "copy", FILES)))
    with host.use(offered(server, FILES)) as folder:
        write(copy, {"c": b"third"})
        assert folder.check() == "c was added"

    assert host.get(FILES | {"c": b"third"}) == (copy, 0)


def test_anothers_dataset_of_the_same_name_sees_nothing_of_the_local_copy(server, tmp_path):
    host = Host(server, tmp_path, copy=write(tmp_path / "copy", FILES))

    assert host.get({"a": FILES["a"]})[0].is_relative_to(tmp_path / "datasets")

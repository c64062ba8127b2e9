"""The agent's parts that need no tool: its store, its settings, and its reading of a log."""

import threading
from pathlib import Path

import pytest

from batchyard.agent.environments import diagnosis
from batchyard.agent.environments.indexes import Indexes, without_secrets
from batchyard.agent.environments.ready import Activation
from batchyard.agent.environments.store import Store


class Shelf:
    """A store of 25 bytes, in which each environment takes 10."""

    def __init__(self, folder):
        self.built = []
        self.store = Store(folder, 25, lambda digests: setattr(self, "held", sorted(digests)))

    def lend(self, digest, prefix="/env", fill=lambda folder: None, python=""):
        def build(folder):
            folder.mkdir(parents=True)
            self.built.append(digest)
            fill(folder)
            return Activation(prefix, [], {}, python), 10

        return self.store.lend(digest, prefix, build, threading.Event())

    def use(self, digests, **options):
        for digest in digests:
            with self.lend(digest, **options):
                pass


@pytest.fixture(autouse=True)
def _no_flushing(monkeypatch):
    monkeypatch.setattr("os.sync", lambda: None)


def test_the_least_recently_used_goes_even_after_a_restart(tmp_path):
    Shelf(tmp_path).use("aba")
    shelf = Shelf(tmp_path)

    shelf.use("ca")

    assert (shelf.built, shelf.held) == (["c"], ["a", "c"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]


def test_one_in_use_stays(tmp_path):
    shelf = Shelf(tmp_path)

    with shelf.lend("a") as environment:
        shelf.use("bcd")
        shelf.store.empty()

        assert shelf.held == ["a"]
        assert environment.folder.is_dir()


def test_a_build_that_was_cut_short_leaves_nothing(tmp_path):
    (tmp_path / "killed/env/bin").mkdir(parents=True)
    shelf = Shelf(tmp_path)

    with pytest.raises(ZeroDivisionError):
        shelf.use("a", fill=lambda folder: 1 / 0)

    assert shelf.held == list(tmp_path.iterdir()) == []


def test_it_is_built_again_for_another_place_or_once_its_python_is_gone(tmp_path):
    shelf, python = Shelf(tmp_path / "store"), tmp_path / "python3.11"
    python.touch()

    shelf.use("aa", python=str(python))
    python.unlink()
    shelf.use("a")
    shelf.use("a", prefix="/elsewhere")

    assert shelf.built == ["a"] * 3


def test_it_is_made_read_only_without_following_its_links(tmp_path):
    (mine := tmp_path / "mine").touch(0o600)

    def fill(folder):
        (folder / "tool").touch(0o755)
        (folder / "link").symlink_to(mine)

    with Shelf(tmp_path / "store").lend("a", fill=fill) as environment:
        paths = (environment.folder, environment.folder / "tool", mine)
        assert [path.stat().st_mode & 0o700 for path in paths] == [0o500, 0o500, 0o600]


def test_a_build_gets_the_hosts_settings_without_their_secrets(tmp_path, monkeypatch):
    (wheels := tmp_path / "wheels").mkdir()
    (mirror := tmp_path / "my mirror/simple").mkdir(parents=True)
    (tmp_path / "pip.conf").write_text(
        "[global]\nindex_url = https://ada:p%40ss@mirror.example/simple\ncert = /etc/lab.pem\n"
        f"[install]\nfind-links =\n  ~/wheels\n  ~/gone\n  {mirror.as_uri()}\ntarget = /x\n"
    )
    variables = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "HOME": str(tmp_path)}
    variables |= {"https_proxy": "ada:p@ss@proxy.example:3128", "AWS_SECRET_ACCESS_KEY": "secret"}
    monkeypatch.setattr("os.environ", variables | {"UV_INDEX": "lab=https://lab.example/?key=1"})

    indexes = Indexes.of_host(None)

    assert indexes.options == [
        "--index-url https://mirror.example/simple",
        "--extra-index-url https://lab.example/",
        f"--find-links {wheels}",
        f"--find-links {mirror.as_uri()}",
    ]
    certificates = dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT"), "/etc/lab.pem")
    assert indexes.variables == certificates | {"https_proxy": "proxy.example:3128"}
    beside = [mirror.with_name(name) for name in ("files", "packages")]
    assert set(indexes.paths) == {wheels, mirror, *beside, Path("/etc/lab.pem")}
    assert without_secrets('{"https": "ada:pw@proxy:80"}') == '{"https": "proxy:80"}'
    assert without_secrets("https://conda.example/t/ab-12/lab") == "https://conda.example/lab"


@pytest.mark.parametrize(
    ("log", "missing"),
    [
        ("Because nunpy was not found in the package registry and you require nunpy", ["nunpy"]),
        ("Because there is no version of numpy==9.9 and you require numpy==9.9,", ["numpy==9.9"]),
        ("ERROR: No matching distribution found for nunpy>=1", ["nunpy"]),
        (
            "├─ r-bse =* * does not exist (…);\n└─ tool =7 * does not exist (…).",
            ["r-bse", "tool=7"],
        ),
        ("error: command 'gcc' failed", []),
    ],
)
def test_missing_packages_are_named(log, missing):
    failure = diagnosis.of(log)

    assert (failure.missing, failure.own_trouble) == (missing, False)


def test_an_index_out_of_reach_is_the_hosts_trouble():
    failure = diagnosis.of("[Errno 111] Connection refused\nNo matching distribution found for six")

    assert (failure.missing, failure.own_trouble) == ([], True)

"""Where a container's image comes from, and where it must not."""

import gzip
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from batchyard.agent.runners import unpacking
from batchyard.agent.runners.base import Unusable
from batchyard.wire import Outcome
from tests.runners import images
from tests.runners.harness import Host
from tests.runners.images import Container

both = pytest.mark.parametrize("host", ["podman", "apptainer"], indirect=True)


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    return Container(tmp_path_factory.mktemp("image"), "second")


@pytest.fixture
def registry(second, tmp_path, monkeypatch):
    """One on loopback, with the image lab/tool:1."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.asked.append(self.path)
            known = {"/v2/": b"{}", "/v2/lab/tool/manifests/1": second.manifest}
            body = known.get(self.path) or second.blobs.get(self.path.rpartition("/")[2], b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.asked, http.name = [], f"127.0.0.1:{http.server_port}"
        (settings := tmp_path / "registries.conf").write_text(
            f'[[registry]]\nlocation = "{http.name}"\ninsecure = true\n'
        )
        monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(settings))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


@both
def test_job_runs_in_its_own_image_whatever_the_file_is_called(host, second):
    show = "cat /edition; echo $TOOL $HOME; ls"
    packed = {"tool.tar": gzip.compress(second.oci_archive(), 1)}

    runs = [host.run(show), host.run(show, packed), host.run(show)]

    assert [run.stdout for run in runs] == [f"{n}here /tmp\n" for n in ("first", "second", "first")]


@both
def test_named_image_is_pulled_once_and_no_archive_can_pose_as_it(host, container, registry):
    name = f"{registry.name}/lab/tool:1"
    assert host.run("cat /edition", {"tool.tar": container.docker_archive(name)}).stdout == "first"

    runs = [host.run("cat /edition", image=name) for _ in range(3)]

    assert [run.stdout for run in runs] == ["second"] * 3
    asked = len(registry.asked)
    assert host.run("cat /edition", image=name).stdout == "second"
    assert len(registry.asked) == asked
    assert sum(images.digest(container.layer) in path for path in registry.asked) == 0

    outcome, detail = host.run("true", image=f"{registry.name}/lab/absent:1").failure
    assert (outcome, detail.startswith(f"{registry.name}/lab/absent:1: ")) == (
        Outcome.NOT_STARTED,
        True,
    )


@pytest.mark.parametrize(
    "name",
    [
        *("--privileged", "-v", "/etc", "../other", "./rootfs", "a b", "tool\n", "shub://a/b"),
        *("dir:/var/lib", "dir:images", "oci-archive:a", "docker-daemon:tool", "docker://dir:/x"),
        "containers-storage:tool",
    ],
)
def test_a_name_is_no_option_path_or_transport(name):
    with pytest.raises(Unusable, match="neither an image file"):
        unpacking.in_registry(name)


@pytest.mark.parametrize(
    "name", ["python:3.12-slim", "example.org:5000/a/b_c", f"a/b:1@sha256:{'0' * 64}"]
)
def test_a_name_is_looked_for_only_in_a_registry(name):
    assert unpacking.in_registry(name) == f"docker://{name}"
    assert unpacking.in_registry(f"docker://{name}") == f"docker://{name}"


@both
def test_bad_image_is_refused_with_its_cause_and_leaves_nothing(host, container):
    before = host.images()
    causes = {
        b"hello": "not a container image",
        gzip.compress(container.layer, 1)[:-100]: "damaged",
        container.oci_archive(link=Path("elsewhere")): "link is not a plain file",
        images.tar_of({"manifest.json": b"[]"}): "",
    }

    for content, cause in causes.items():
        outcome, detail = host.run("true", {"tool.tar": content}).failure
        assert outcome is Outcome.NOT_STARTED
        assert detail.startswith("tool.tar: ")
        assert cause in detail
    assert "not among the job's files" in host.run("true", image="absent.tar").failure[1]
    assert "neither an image file" in host.run("true", image="--privileged").failure[1]
    assert host.images() == before


@pytest.mark.parametrize("host", ["apptainer"], indirect=True)
def test_sif_runs_and_a_recipe_with_that_suffix_does_not(host, image_for, tmp_path):
    recipe = f"Bootstrap: scratch\n%setup\ntouch {tmp_path}/ran\n".encode()

    def run(content):
        return host.run("cat /edition", {"tool.sif": content}, image="tool.sif")

    assert run(image_for("apptainer")["files"]["tool.sif"]).stdout == "sif"
    assert "no SIF image" in run(recipe).failure[1]
    assert run(b"#" * 32 + b"SIF_MAGIC\n" + recipe).failure[0] is Outcome.NOT_STARTED
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("runner", ["podman", "apptainer"])
def test_images_stay_within_their_bound_but_one_in_use_is_kept(runner, container, second, tmp_path):
    room = int(len(container.layer) * 1.5)
    with closing(Host(tmp_path, runner, defaults={"image": "i.tar"}, cache_size=room)) as host:
        files = {"i.tar": container.docker_archive()}
        first = host.run("echo up > up; until [ -e go ]; do sleep 0.05; done; cat /edition", files)
        first.once_it_wrote("up")
        in_use = host.images()

        assert host.run("cat /edition", {"i.tar": second.docker_archive()}).stdout == "second"
        assert host.images() == in_use
        (first.attempt.job_folder / "go").touch()
        assert first.stdout == "first"

        bomb = gzip.compress(b"x" * (room + 1), 1)
        assert "that this host keeps" in host.run("true", {"i.tar": bomb}).failure[1]

from contextlib import closing
from functools import cache

import pytest

from tests.agent.conftest import agents, server  # noqa: F401
from tests.runners import harness
from tests.runners.harness import Host
from tests.runners.images import Container, bootable_disk, sif


@pytest.fixture(scope="module", autouse=True)
def _programs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", harness.PATH)
        yield


@pytest.fixture(scope="session")
def container(tmp_path_factory):
    return Container(tmp_path_factory.mktemp("image"), "first")


@pytest.fixture(scope="session")
def image_for(container, tmp_path_factory):
    """The fields of an assignment that send it to a runner. Each image is made once."""

    @cache
    def image_for(runner):
        match runner:
            case "podman":
                return {"image": "tool.tar", "files": {"tool.tar": container.docker_archive()}}
            case "apptainer":
                image = sif(tmp_path_factory.mktemp("sif"))
                return {"image": "tool.sif", "files": {"tool.sif": image}}
            case "qemu":
                disk = bootable_disk(tmp_path_factory.mktemp("disk"))
                return {"vm": "disk", "files": {"disk": disk.read_bytes()}}
        return {}

    return image_for


@pytest.fixture(scope="module")
def host(request, image_for, tmp_path_factory):
    """With the runner that the test names, and an image for it if it needs one."""
    runner = "apptainer" if request.param == "sif" else request.param
    # Under its own name, Apptainer gets the archive that it has to convert.
    defaults = image_for("podman" if request.param == "apptainer" else runner)
    with closing(Host(tmp_path_factory.mktemp("host"), runner, defaults=defaults)) as host:
        yield host

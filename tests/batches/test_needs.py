import pytest

from scheduler.errors import Refusal
from scheduler.site.models import SiteSettings
from tests.batches.helpers import preview, refused
from tests.factories import FakeHost, make_app, make_batch

APP = 'name = "solver"\ncommand = ["solve"]\n'
KEYS = {
    "disk": "20GB",
    "gpus": 2,
    "time_limit": "2h",
    "resumable": "./state.json",
    "require": "host.cpus >= 4",
    "warm": True,
    "network": True,
    "image": "example.org/tools:1",
}
COLUMNS = {
    "disk_bytes": 20 * 10**9,
    "gpus": 2,
    "time_limit_seconds": 7200,
    "resumable": ["state.json"],
    "requirement": "host.cpus >= 4",
    "warm": True,
    "network": True,
    "image": "example.org/tools:1",
}


def columns(batch):
    return {name: getattr(batch, name) for name in COLUMNS}


def test_a_batch_keeps_its_needs_when_submitted_again(submitter):
    first = make_batch(submitter, **KEYS)

    again = make_batch(submitter, again=first.pk)

    assert columns(first) == columns(again) == COLUMNS


def test_an_apps_needs_hold_unless_the_batch_changes_them(submitter, tmp_path):
    make_app(tmp_path, APP + 'gpus = 1\ndisk = "1GB"\nresumable = "./s/"\nimage = "tools"')

    batch = make_batch(submitter, app="solver", gpus=0)

    assert (batch.gpus, batch.disk_bytes, batch.resumable, batch.image) == (
        0,
        10**9,
        ["s/"],
        "tools",
    )


@pytest.mark.parametrize("key", ["image", "vm"])
def test_a_submitter_cannot_put_an_app_in_an_image_of_their_own(submitter, tmp_path, key):
    make_app(tmp_path, APP)

    refusal = refused(submitter, app="solver", files=[("own.tar", b"x")], **{key: "own.tar"})

    assert (refusal.field, "brings its own image" in str(refusal)) == (key, True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"image": "tool.sif", "files": [("tools.sif", b"x")]}, "Did you mean “tools.sif”"),
        ({"vm": "disk.qcow2"}, "“disk.qcow2” is not among the files"),
        ({"vm": "a", "image": "b"}, "Keep “image” or “vm”"),
        ({"resumable": ["../state"]}, "climbs out of its folder"),
        ({"disk": 20}, "disk space with its unit"),
    ],
)
def test_a_need_that_cannot_be_met_is_refused(submitter, keys, words):
    assert words in str(refused(submitter, **keys))


def test_an_apps_image_must_be_among_its_files(db, tmp_path):
    with pytest.raises(Refusal, match="not among the files"):
        make_app(tmp_path, APP + 'vm = "disk.img.gz"')


def test_a_pool_may_refuse_the_network(submitter):
    SiteSettings.objects.update_or_create(
        pk=1, defaults={"changed_rules": {"allow_network": False}}
    )

    assert refused(submitter, network=True).code == "network_not_allowed"


def test_an_unused_parameter_may_have_the_name_of_a_newer_key(submitter):
    assert preview(submitter, params={"image": "cat.png"}).jobs == 1


def test_an_apps_requirement_holds_beside_the_batchs(submitter, tmp_path):
    make_app(tmp_path, APP + 'require = "host.has_cvmfs"')

    first = make_batch(submitter, app="solver", require="host.gpus > 0 || host.cpus > 8")
    again = make_batch(submitter, app="solver", again=first.pk)

    assert first.requirement == "host.has_cvmfs && (host.gpus > 0 || host.cpus > 8)"
    assert again.requirement == first.requirement


def test_a_mistyped_attribute_is_flagged_before_submitting(submitter):
    FakeHost(attributes={"has_cvmfs": True})

    warnings = preview(submitter, require="host.has_cvfms").warnings

    assert any("has_cvfms" in warning and "has_cvmfs" in warning for warning in warnings)


def test_a_time_limit_above_the_pools_is_refused(submitter):
    assert refused(submitter, time_limit="73h").code == "time_limit_too_long"


def test_a_mistyped_placeholder_in_checkpoint_files_is_refused(submitter):
    with pytest.raises(Refusal, match="indx") as caught:
        make_batch(submitter, array="1", resumable="state-{indx}")

    assert caught.value.code == "unknown_placeholder"
    assert make_batch(submitter, array="1", resumable="state-{index}").resumable

from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard.blueprints import Built, Package, Source
from scheduler.batches import deleting, why
from scheduler.environments import records, upkeep
from scheduler.errors import Refusal
from scheduler.models import Attempt, Environment
from tests.environments.steps import build, builder, installed, tell, with_env
from tests.factories import FakeHost, make_app, make_batch, settle

ARM = "aarch64-unknown-linux-gnu"
APP = 'name = "fit"\ncommand = ["true"]\nenv = "requirements.txt"'


def busy(*args, **machine):
    host = builder(*args, **machine)
    return host, host.take()[0]


def test_only_a_host_that_builds_that_kind_gets_the_jobs(submitter, host):
    batch = with_env(submitter, b"dependencies: [r-base]", "environment.yml")

    assert host.take() == FakeHost("no-conda", keeps=["pip_env"]).take() == []
    assert why.explain(batch).reason["code"] == "no_host_for_conda_env"
    assert [work.environment for work in builder().take()] == [batch.environment_id]


def test_of_two_hosts_that_resolve_at_once_the_later_must_build_again(submitter):
    batch = with_env(submitter, array="1-2")
    first, second = busy("first"), busy("second")
    assert tell(*first).pins == tell(*second).pins == []

    assert build(*first, numpy="2.0").accepted
    answer = build(*second, numpy="2.1")

    assert (answer.accepted, answer.pins) == (False, installed(numpy="2.0"))
    assert build(*second, NumPy="2.0").accepted
    assert [lock.packages for lock in records.of(batch).locks] == [installed(numpy="2.0")]


def test_another_python_keeps_the_versions_and_adds_what_only_it_needs(submitter):
    batch = with_env(submitter, array="1-3")
    build(*busy("new"), python="3.13.1", numpy="2.0")
    old = busy("old")

    assert not build(*old, python="3.10.4", numpy="1.26", tomli="2").accepted
    assert build(*old, python="3.10.4", numpy="2.0", tomli="2").accepted
    assert tell(*busy("third")).pins == installed(numpy="2.0", tomli="2")
    assert [lock["python"] for lock in records.exported(batch)["locks"]] == ["3.13", "3.10"]


def test_a_finished_batchs_record_does_not_grow(submitter):
    batch = with_env(submitter)
    host, work = busy()
    build(host, work, numpy="2.0")
    host.finish(work)
    batch.refresh_from_db()
    with_env(submitter)

    assert build(*busy("arm", platform=ARM), numpy="2.0").accepted
    assert len(records.exported(batch)["locks"]) == 1


def test_a_conda_build_binds_only_its_own_platform(submitter):
    with_env(submitter, b"dependencies: [zlib]", "environment.yml", array="1-3")
    zlib = Package(Source.CONDA, "zlib", "1.3.1", "hb9d3cd8_2")
    tell(*busy("first"), built=Built([zlib]))

    assert tell(*busy("alike")).pins == [zlib]
    assert tell(*busy("arm", platform=ARM)).pins == [Package(Source.CONDA, "zlib", "1.3.1")]


def test_a_batch_has_one_set_of_versions_whichever_pool_is_first(submitter):
    batch = with_env(submitter, array="1-2", reach="foreign")
    build(*busy("stranger", "foreign"), numpy="1.0")
    home = busy("home")

    assert tell(*home).pins == installed(numpy="1.0")
    assert not build(*home, numpy="2.0").accepted
    assert build(*home, numpy="1.0").accepted
    assert [lock.packages for lock in records.of(batch).locks] == [installed(numpy="1.0")]


def test_no_host_beyond_a_batchs_reach_has_a_say_in_its_versions(submitter):
    unbuilt, wide = with_env(submitter), with_env(submitter, reach="foreign")
    build(*busy("stranger", "foreign"), numpy="1.0")

    later, again = with_env(submitter), make_batch(submitter, again=wide.pk, reach="home")

    assert later.environment == again.environment == unbuilt.environment != wide.environment
    assert tell(*busy("home")).pins == []


def test_versions_that_were_set_at_home_go_with_a_wider_reach(submitter):
    trial = with_env(submitter)
    build(*busy("home"), numpy="2.0")

    wide = with_env(submitter, reach="foreign")

    assert make_batch(submitter, again=trial.pk, reach="campus").environment == wide.environment
    assert tell(*busy("stranger", "foreign")).pins == installed(numpy="2.0")


def test_a_lock_that_is_more_than_names_and_versions_is_refused(submitter):
    batch, work = with_env(submitter), busy()

    for package in [
        Package(Source.PYPI, "numpy", "1\n-i http://example.org"),
        Package(Source.PYPI, "numpy @ https://example.org/a.whl", "1"),
        Package(Source.PYPI, "numpy", "latest"),
        Package(Source.CONDA, "elsewhere::zlib", "1"),
        Package(Source.CONDA, "zlib", "1", "h0[url=x]"),
    ]:
        with pytest.raises(Refusal, match="cannot be read"):
            tell(*work, built=Built([package]))

    assert records.of(batch).locks == []


def test_the_same_file_keeps_its_versions_until_fresh_ones_are_asked_for(submitter, outsider):
    first = with_env(submitter)

    assert with_env(submitter).environment == first.environment
    assert with_env(outsider).environment != first.environment
    fresh = with_env(submitter, fresh_env=True).environment
    assert with_env(submitter).environment == fresh != first.environment
    assert make_batch(submitter, again=first.pk).environment == first.environment
    assert make_batch(submitter, again=first.pk, env="").environment is None


def test_an_apps_submitters_share_its_environment_and_cannot_change_it(
    submitter, outsider, tmp_path
):
    make_app(tmp_path, APP, **{"requirements.txt": "numpy"})
    shared = make_batch(submitter, app="fit").environment

    assert shared.blueprint.requirements == ["numpy"]
    assert make_batch(submitter, app="fit", fresh_env=True).environment != shared
    assert make_batch(outsider, app="fit").environment == shared
    wide = [make_batch(each, app="fit", reach="foreign") for each in (submitter, outsider)]
    assert wide[0].environment != wide[1].environment
    with pytest.raises(Refusal, match="An app brings its own software"):
        with_env(submitter, app="fit")


def test_an_app_with_a_bad_file_is_not_installed(site, tmp_path):
    with pytest.raises(Refusal, match="line 1: “-e fit” needs"):
        make_app(tmp_path, APP, **{"requirements.txt": "-e fit"})


def test_a_long_build_costs_neither_the_deadline_nor_the_hosts_record(submitter):
    with_env(submitter)
    host, work = busy()
    later = timezone.now() + timedelta(minutes=50)
    assert Attempt.objects.get().deadline < later

    tell(host, work, later)
    assert Attempt.objects.get().seconds_left(later) >= work.deadline_seconds
    build(host, work, later, numpy="2.0")
    host.finish(work, now=later + timedelta(seconds=2))

    assert host.row.record.holding == host.row.record.computing == 1.5


def test_a_host_cannot_hold_a_job_for_ever_by_building(submitter):
    with_env(submitter)
    host, work = busy()
    start = timezone.now()

    for minutes in range(0, 300, 30):
        build(host, work, start + timedelta(minutes=minutes), numpy="2.0")

    assert Attempt.objects.get().deadline < start + timedelta(hours=2)


def test_an_environment_goes_a_day_after_its_last_batch(submitter):
    kept, deleted = with_env(submitter, b"scipy"), with_env(submitter, priority=1)
    build(*busy(), numpy="2.0")
    deleting.delete(deleted)
    settle()

    upkeep.tidy(timezone.now())
    assert Environment.objects.count() == 2
    upkeep.tidy(timezone.now() + timedelta(days=2))
    assert list(Environment.objects.all()) == [kept.environment]

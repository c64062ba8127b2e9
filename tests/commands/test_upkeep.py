import shutil

import pytest
from django.core.management import CommandError

from portal import examples
from scheduler.batches.models import Batch
from scheduler.dispatch.models import Output
from tests.factories import make_batch


@pytest.mark.parametrize("example", examples.APPS, ids=lambda folder: folder.name)
def test_addapp_makes_a_version_only_of_what_has_changed(manage, tmp_path, example):
    folder = shutil.copytree(example, tmp_path / "app")

    assert manage("addapp", folder) == [f"Installed {example.name}, version 1."]
    assert manage("addapp", folder) == [f"{example.name} is unchanged, at version 1."]
    (folder / "notes.txt").write_text("new")
    assert manage("addapp", folder) == [f"Installed {example.name}, version 2."]


def test_addapp_names_the_file_that_it_lacks(manage, tmp_path):
    with pytest.raises(CommandError, match=r"app\.toml cannot be read"):
        manage("addapp", tmp_path)


def test_package_returns_with_the_new_results_packaged_once(manage, submitter, host):
    batch = make_batch(submitter, array="1-3")
    host.finish(*host.take())

    [line] = manage("package")

    assert line.startswith(f"Batch {batch.pk}, package 1: 1 result")
    assert manage("package") == ["There is nothing new to package."]
    assert batch.packages.get().jobs == 1


@pytest.mark.breaks_invariants
def test_verify_fails_on_a_wrong_counter(manage, submitter):
    make_batch(submitter, array="1-3")
    assert manage("verify") == ["Everything agrees."]

    Batch.objects.update(output_bytes=1)

    with pytest.raises(CommandError, match="failed"):
        manage("verify")


@pytest.mark.breaks_invariants
def test_verify_finds_changed_bytes_when_it_reads_files(manage, submitter, host):
    make_batch(submitter)
    host.finish(*host.take(), stdout=b"right")
    Output.objects.update(data=b"wrong")

    assert manage("verify") == ["Everything agrees."]
    with pytest.raises(CommandError, match="1 check"):
        manage("verify", "--read-files")

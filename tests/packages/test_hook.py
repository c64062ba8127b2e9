import errno
import textwrap

import pytest

from scheduler.batches import deleting
from scheduler.files.models import Content
from scheduler.packages import zips
from scheduler.site.models import SiteSettings
from tests.api.calls import download, rows_of, unzipped, url_of, used
from tests.factories import make_app, make_batch, settle

PLAIN = ["1/n.txt", "2/n.txt", "manifest.csv"]


@pytest.fixture
def run(submitter, host, tmp_path):
    """Finish two jobs, the second first, of an app whose hook has this body."""

    def run(body):
        hooks = "def prepare_outputs(package):\n" + textwrap.indent(textwrap.dedent(body), "    ")
        make_app(tmp_path, 'name = "n"\ncommand = ["true"]\noutputs = ["n.txt"]', hooks=hooks)
        batch = make_batch(submitter, app="n", array="1-2")
        first, second = host.take(2)
        host.finish(second, {"n.txt": b"two\n"})
        host.finish(first, {"n.txt": b"one\n"})
        return batch

    return run


def packaged(batch):
    settle()
    package = batch.packages.get()
    return unzipped(b"".join(zips.of_package(package))), (package.reason or {}).get("code")


def test_a_hook_merges_outputs_and_only_what_it_adds_is_charged(submitter, run):
    batch = run("""
        with open("all", "wb") as merged:
            for result in package.results:
                merged.write(result.files["n.txt"].read_bytes())
                result.omit("n.txt")
        package.add_file("all.txt", "all")
    """)

    files, reason = packaged(batch)

    listed = [(row["job"], row["file"]) for row in rows_of(files.pop("manifest.csv"))]
    assert (files, reason) == ({"all.txt": b"one\ntwo\n"}, None)
    assert listed == [("2", ""), ("1", ""), ("", "all.txt")]
    assert used(submitter) == 8 + 8
    deleting.delete(batch)
    settle()
    assert used(submitter) == 0


def test_a_hook_renames_outputs_and_cannot_spoil_them(api, submitter, run):
    batch = run("""
        for result in package.results:
            result.files["n.txt"].write_text("spoilt")
            result.rename("n.txt", f"flat/{result.name}.txt")
    """)

    files, _ = packaged(batch)

    assert [row["file"] for row in rows_of(files.pop("manifest.csv"))] == list(files)
    assert files == {"flat/2.txt": b"two\n", "flat/1.txt": b"one\n"}
    assert sorted(unzipped(download(api, url_of(batch, "outputs.zip")))) == PLAIN
    assert used(submitter) == 8


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("raise ValueError", "hook_failed"),
        ("import os; os._exit(1)", "hook_exited"),
        ("package.results[0].rename('n.txt', '2/N.txt')", "refused"),
        ("package.results[0].rename('n.txt', '../n.txt')", "refused"),
        ("package.results[0].rename('n.txt', '')", "refused"),
        ("package.add_file('Manifest.csv', __file__)", "refused"),
        ("package.add_file('1', __file__)", "refused"),
        ("package.add_file('sum', 'never-written')", "refused"),
        ("open('f', 'w').write('x' * 101); package.add_file('huge', 'f')", "refused"),
    ],
)
def test_if_the_hook_goes_wrong_the_plain_outputs_are_delivered(submitter, run, body, code):
    SiteSettings.objects.update_or_create(pk=1, defaults={"max_output_bytes": 100})
    batch = run(body)

    files, reason = packaged(batch)

    assert (sorted(files), reason) == (PLAIN, code)
    assert batch.events.filter(reason__code=code).count() == 1
    assert used(submitter) == 8


def test_with_no_room_for_the_hooks_copies_the_plain_outputs_are_delivered(run, monkeypatch):
    batch = run("package.results[0].omit('n.txt')")

    def no_space(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Content, "copy_to", no_space)
    files, reason = packaged(batch)

    assert (sorted(files), reason) == (PLAIN, "refused")

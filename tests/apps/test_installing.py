import re
import subprocess
import sys

import pytest
from django.contrib.auth.models import Group
from django.utils import translation

from batchyard.apps import scaffold
from scheduler.apps import installing
from scheduler.apps.models import App
from scheduler.errors import Refusal
from tests.batches.helpers import file_names, refused
from tests.factories import FakeHost, make_app, make_batch, settle

pytestmark = pytest.mark.usefixtures("site")

HEAD = 'name = "fit"\ncommand = ["fit"]\n'
PARAM = HEAD + "[params.n]\n"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('command = ["fit"]', "name: This field is required"),
        ('name = "my fit"\ncommand = ["fit"]', "name: "),
        ('name = "Script"\ncommand = ["fit"]', "belongs to the built-in app"),
        ('name = "fit"', "Give a command"),
        ('name = "fit"\ncommand = []', "command: Name the program"),
        ('name = "fit"\ncommand = 3', "command: Expected a list"),
        ('name = "fit"\ncommand = "fit \'a"', "command: A quote is opened"),
        ('name = "fit"\n[platforms.a]\nfiles = []', "Give a command"),
        (HEAD + "name\n", "line 3"),
        (HEAD + "cpus = " + "9" * 5000, "not valid TOML"),
        (HEAD + 'ouputs = ["a"]', "no key “ouputs”. Did you mean “outputs”?"),
        (HEAD + 'outputs = ["../a"]', "“../a” climbs out"),
        (HEAD + 'files = ["fitt.py"]', "no such file. Did you mean “fit.py”?"),
        (HEAD + 'files = ["**.py"]', "“**.py” under files"),
        (HEAD + 'files = ["../fit.py"]', "climbs out"),
        (HEAD + "title = 3", "title: "),
        (HEAD + "cpus = 0", "cpus: "),
        (HEAD + "memory = 512", "memory: Write the memory with its unit"),
        (HEAD + 'runtime = "soon"', "runtime: Write a time"),
        (HEAD + 'reach = "campos"', "Did you mean “campus”?"),
        (HEAD + 'hook_time_limit = "2d"', "hook_time_limit: A hook may run for a day"),
        (HEAD + 'job_hook_time_limit = "2d"', "job_hook_time_limit: A hook may run for a day"),
        (HEAD + '[platforms.a]\ncomand = ["x"]', "platforms.a.comand: There is no key"),
        (HEAD + "[params]\nn = 3", "params.n: "),
        (PARAM + "default = 3", "params.n.type: This field is required"),
        (PARAM + 'type = "interger"', "Did you mean “integer”?"),
        (PARAM + 'type = "text"\ndefualt = "a"', "Did you mean “default”?"),
        (PARAM + 'type = "choice"', "needs “choices”"),
        (PARAM + 'type = "text"\nchoices = ["a"]', "needs “choices”"),
        (PARAM + 'type = "text"\nmin = 1', "params.n: Only the types"),
        (PARAM + 'type = "text"\ndefault = 2026-01-01', "params.n.default: A value must be"),
        (PARAM + 'type = "file"\ndefault = "fit.py"', "params.n: A file has no default"),
        (PARAM + 'type = "number"\nmin = 2\nmax = 1', "params.n: Give min and max"),
        (PARAM + 'type = "number"\nmax = inf', "params.n"),
        (PARAM + 'type = "integer"\ndefault = 1.5', "params.n.default: "),
        (PARAM + 'type = "integer"\nmin = 1\ndefault = 0', "below the minimum, 1."),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_app_toml_is_refused_by_key(tmp_path, toml, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        make_app(tmp_path, toml, **{"fit.py": ""})

    assert [app.name for app in App.objects.all()] == ["script"]


def test_a_folder_without_app_toml_says_how_to_start_one(tmp_path):
    with pytest.raises(Refusal, match="new-app"):
        installing.install(tmp_path)


def test_an_app_toml_from_notepad_is_read(tmp_path):
    (tmp_path / "app.toml").write_bytes(b"\xef\xbb\xbf" + HEAD.replace("\n", "\r\n").encode())

    assert installing.install(tmp_path).app.name == "fit"


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ("def prepare_batch(:", "SyntaxError"),
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit('no licence')", "no licence"),
        ("def prepare_bach(batch): pass", "none of the hooks prepare_batch"),
    ],
)
def test_hooks_that_could_never_run_are_refused(tmp_path, hooks, message):
    with pytest.raises(Refusal, match=message):
        make_app(tmp_path, HEAD, hooks=hooks)


def test_an_apps_script_with_windows_line_ends_is_refused(tmp_path):
    (tmp_path / "run.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")

    with pytest.raises(Refusal, match="Windows line ends"):
        make_app(tmp_path, 'name = "a"\ncommand = "./run.sh"\nfiles = "run.sh"')


def test_only_a_change_makes_a_new_version(tmp_path):
    def number(**files):
        return make_app(tmp_path, HEAD, **files).version.number

    assert [number(a="1"), number(a="1"), number(**{".notes": "x"}), number(a="2")] == [1, 1, 1, 2]


def test_a_batch_keeps_the_version_that_it_started_with(tmp_path, submitter, host):
    for text in ("old", "new"):
        make_app(tmp_path, f'name = "fit"\ncommand = ["{text}"]\nfiles = "data"', data=text)
        make_batch(submitter, app="fit")

    reply = host.sync(ahead=2)

    got = [(work.command, reply.contents[work.files[0].sha256]) for work in reply.work]
    assert got == [(["old"], b"old"), (["new"], b"new")]


def test_jobs_get_only_the_listed_files_with_inner_paths_and_run_bits(tmp_path, submitter, host):
    (tmp_path / "lib/deep").mkdir(parents=True)
    (tmp_path / "lib/deep/tool").touch(0o755)
    toml = HEAD + 'files = ["lib/", "*.dat", "a[1].txt"]'
    make_app(tmp_path, toml, **{"x.dat": "x", "a[1].txt": "a", "private.txt": "p"})
    make_batch(submitter, app="fit")

    [work] = host.take()

    got = {file.name: file.executable for file in work.files}
    assert got == {"lib/deep/tool": True, "x.dat": False, "a[1].txt": False}


def test_an_app_limited_to_groups_is_unknown_to_others(tmp_path, submitter, outsider, admin):
    group = Group.objects.create(name="lab")
    make_app(tmp_path, HEAD).groups.add(group)
    submitter.groups.add(group)

    make_app(tmp_path, HEAD + "cpus = 2")  # A new version keeps the limit.

    assert make_batch(submitter, app="fit").total == make_batch(admin, app="fit").total == 1
    assert refused(outsider, app="fit").code == "unknown_app"
    assert "fit" not in str(refused(outsider, app="fitt")).replace("fitt", "")


def test_a_disabled_app_takes_no_new_batches(tmp_path, submitter):
    App.objects.filter(pk=make_app(tmp_path, HEAD).pk).update(enabled=False)

    assert refused(submitter, app="fit").code == "unknown_app"


def test_each_platform_gets_its_own_program(tmp_path, submitter):
    toml = HEAD + 'files = "fit.py"\n[platforms.arm]\ncommand = "./fast"\nfiles = "fast"'
    make_app(tmp_path, toml, fast="1", **{"fit.py": "2"})
    make_batch(submitter, app="fit", array="1-2")

    [arm], [other] = FakeHost(platform="arm").take(), FakeHost().take()

    assert (arm.command, file_names(arm)) == (["./fast"], ["fast"])
    assert (other.command, file_names(other)) == (["fit"], ["fit.py"])


def test_a_batch_overrides_the_needs_of_its_app(tmp_path, submitter):
    make_app(tmp_path, HEAD + 'cpus = 4\nmemory = "2GB"\nruntime = "1h30m"\nreach = "Campus"')

    batch = make_batch(submitter, app="fit", cpus=2)

    needs = (batch.cpus, batch.memory_bytes, batch.runtime_seconds, batch.reach)
    assert needs == (2, 2 * 10**9, 5400, "campus")


def test_texts_come_in_the_readers_language_or_else_in_english(tmp_path):
    toml = 'title.en = "Fit"\ntitle.de = "Anpassung"\n' + PARAM
    app = make_app(tmp_path, toml + 'type = "text"\nlabel = {en = "Size", de = "Größe"}')
    [param] = app.version.definition.params

    assert (app.title_en, app.title_de) == ("Fit", "Anpassung")
    with translation.override("de"):
        assert param.label == "Größe"
    with translation.override("pl"):
        assert param.label == "Size"


def test_an_app_with_an_empty_title_goes_by_its_name(tmp_path):
    assert make_app(tmp_path, HEAD + 'title = ""').title == "fit"


def test_the_scaffolded_app_installs_and_runs(tmp_path, submitter, host):
    scaffold(tmp_path / "Word Count")
    installing.install(tmp_path / "Word Count")
    text = ("text.txt", b"a b\nc\nd e f\n")
    batch = make_batch(submitter, app="word-count", files=[text], params={"lines": 2})
    settle(batch)

    reply = host.sync(ahead=1)
    for file in reply.work[0].files:
        (tmp_path / file.name).write_bytes(reply.contents[file.sha256])
    subprocess.run([sys.executable, *reply.work[0].command[1:]], cwd=tmp_path, check=True)

    assert batch.prepared == {"parts": 2}
    assert (tmp_path / "count.json").read_text() == '{"words": 3}'


def test_the_scaffolded_test_passes_without_a_server(tmp_path):
    scaffold(tmp_path / "app")
    script = "import pathlib, test_hooks as t; t.test_a_text_is_split_into_parts(pathlib.Path())"

    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "app").returncode == 0


def test_scaffolding_overwrites_nothing(tmp_path):
    (tmp_path / "app.toml").write_text("mine")

    with pytest.raises(FileExistsError):
        scaffold(tmp_path)

    assert (tmp_path / "app.toml").read_text() == "mine"

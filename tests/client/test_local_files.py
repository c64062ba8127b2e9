import pytest

from batchyard import BatchyardError
from batchyard.sdk.local_files import gather, gather_inputs


@pytest.fixture
def names(project):
    return lambda pattern: [file.name for file in gather(pattern, project)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("proj", ["proj/lib/Größe 1.py", "proj/run.sh"]),
        ("./proj/", ["proj/lib/Größe 1.py", "proj/run.sh"]),
        ("proj/**", ["proj/lib/Größe 1.py", "proj/run.sh"]),
        ("**/*.py", ["proj/lib/Größe 1.py"]),
        ("proj/run.sh", ["proj/run.sh"]),
        (".", ["proj/lib/Größe 1.py", "proj/run.sh", "run[1].dat"]),
        ("run[1].dat", ["run[1].dat"]),
    ],
)
def test_files_below_the_current_folder_keep_their_paths(write, names, pattern, expected):
    for name in ("proj/run.sh", "proj/lib/Größe 1.py", "run[1].dat"):
        write(name)
    for clutter in ("proj/.git/HEAD", "proj/lib/__pycache__/a.py", "proj/.DS_Store"):
        write(clutter)

    assert names(pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("../far/data/a/x.txt", ["x.txt"]),
        ("../far/data", ["data/a/x.txt", "data/b/x.txt"]),
        ("../far/data/a/*.txt", ["x.txt"]),
        ("../far/data/**/*.txt", ["a/x.txt", "b/x.txt"]),
    ],
)
def test_files_from_elsewhere_lose_the_path_that_leads_to_them(write, names, pattern, expected):
    write("../far/data/a/x.txt")
    write("../far/data/b/x.txt")

    assert names(pattern) == expected


def test_run_bits_are_kept(project, write):
    write("bin/data")
    write("bin/run").chmod(0o755)

    assert [file.executable for file in gather("bin", project)] == [False, True]


@pytest.mark.parametrize("pattern", ["fit.py", "data/*.csv", "empty", ""])
def test_pattern_that_matches_nothing_is_named(project, names, pattern):
    (project / "empty").mkdir()

    with pytest.raises(BatchyardError) as caught:
        names(pattern)

    assert caught.value.code == "missing_file"
    assert f"“{pattern}”" in caught.value.detail


def test_links_are_followed_but_not_in_circles(project, write, names):
    (project / "proj").mkdir()
    (project / "proj/data").symlink_to(write("../far/a.txt").parent)
    (project / "proj/again").symlink_to(project / "proj")

    assert names("proj") == ["proj/data/a.txt"]


def test_broken_link_is_not_left_out_silently(project, write, names):
    write("proj/a.txt")
    (project / "proj/data").symlink_to("nowhere")

    with pytest.raises(BatchyardError, match="link to nothing"):
        names("proj")


def test_each_matching_folder_is_one_job(project, write):
    for name in ("runs/a/1.txt", "runs/a/deep/2.txt", "runs/b.txt"):
        write(name)

    assert [(file.name, file.input) for file in gather_inputs("runs/*", project)] == [
        ("runs/a/1.txt", "runs/a"),
        ("runs/a/deep/2.txt", "runs/a"),
        ("runs/b.txt", None),
    ]


@pytest.mark.parametrize("pattern", [".", "*", "**", "**/*.py"])
def test_virtual_environments_are_left_out_unless_named(write, names, pattern):
    for name in ("fit.py", ".venv/pyvenv.cfg", "env/pyvenv.cfg", "env/lib/a.py"):
        write(name)

    assert names(pattern) == ["fit.py"]
    assert names("env") == ["env/lib/a.py", "env/pyvenv.cfg"]

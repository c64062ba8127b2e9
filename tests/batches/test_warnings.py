import pytest

from tests.batches.helpers import preview, zip_of
from tests.factories import make_app

pytestmark = pytest.mark.usefixtures("host")

FIT = ("fit.py", b"print()")
TABLE = ("runs.csv", b"alpha,note\n1,a\n2,b\n")
ZIP = ("in.zip", zip_of({"a/x": "1", "b/x": "2", "fit.py": "3"}))


def warnings(submitter, command, **keys):
    return preview(submitter, command=command, **{"outputs": ["out"]} | keys).warnings


@pytest.mark.parametrize(
    ("command", "keys", "words"),
    [
        ("python3 fit.py", {"files": [FIT], "outputs": []}, "only what the jobs print"),
        ("run", {"table": TABLE}, "{alpha}, {note}"),
        ("run", {"array": "1-3"}, "{index}"),
        ("run", {"grid": {"seed": [1, 2]}}, "{seed}"),
        ("run", {"each": [FIT]}, "{input}"),
        ("run", {"each": [ZIP]}, "{input}"),
        ("run --alpha=$alpha {note}", {"table": TABLE}, "write {alpha}"),
        ("python3 -u fit.py", {}, "“fit.py” is not among"),
        ("mpirun -n 2 python3 src/fit.py", {"files": [FIT]}, "“src/fit.py” is not among"),
        ("./run.sh", {"files": [FIT]}, "“./run.sh” is not among"),
        ("ls -l > out", {}, "“>” reaches"),
        ("grep a b | wc", {}, "“|” reaches"),
        ("make && run", {}, "“&&” reaches"),
        ("run {alpha}", {"table": TABLE, "params": {"alpha": 3}}, "its own “alpha”"),
        ("run {a}", {"grid": {"a": [1]}, "params": {"a": 3}}, "its own “a”"),
        ("run", {"files": [(".env", b"x"), ("p/.aws/key", b"x")]}, ".env, p/.aws/key"),
    ],
)
def test_likely_mistake_gets_one_warning(submitter, command, keys, words):
    [warning] = warnings(submitter, command, **keys)

    assert words in warning


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("echo {index}", {"array": "1-3", "outputs": []}),
        ("python3 ./fit.py {alpha}", {"files": [FIT, (".gitignore", b"x")], "table": TABLE}),
        ("run", {"array": "1-3", "outputs": ["{index}.txt"]}),
        ("run {a}", {"grid": {"a": [1, 2], "replicate": [1, 2]}}),
        ("sh -c 'echo $BATCHYARD_JOB > out'", {"array": "1-3"}),
        ("sh -c 'for note in 1; do echo $note {alpha}; done'", {"table": TABLE}),
        ("python3 fit.py {input}", {"each": [ZIP], "per": "folder"}),
        ("python3 fit.py --write model.py", {"jobs": [{"files": [FIT]}]}),
        ("python3 /opt/fit.py", {}),
        ("spades.py {input}", {"each": [("a.fq", b"x")]}),
        ("grep -c '>' a.fa", {}),
        ("cut -d '|' -f 1 a.txt", {}),
        ("run {a}", {"params": {"a": 1}, "jobs": [{"params": {"a": 2}}, {}]}),
        ("run --config .fitrc", {"files": [(".fitrc", b"x")]}),
    ],
)
def test_sensible_batch_gets_no_warning(submitter, command, keys):
    assert warnings(submitter, command, **keys) == []


def test_default_that_the_form_sends_is_not_called_overridden(submitter, tmp_path):
    toml = 'name = "a"\ncommand = ["run"]\nparams.alpha = {type = "number", default = 0.5}'
    make_app(tmp_path, toml)

    assert preview(submitter, app="a", table=TABLE, params={"alpha": "0.5"}).warnings == []


def test_values_that_a_hook_can_read_count_as_used(submitter, tmp_path):
    make_app(tmp_path, 'name = "a"\ncommand = ["run"]', hooks="def prepare_job(job): pass")

    assert preview(submitter, app="a", array="1-3").warnings == []

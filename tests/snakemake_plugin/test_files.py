"""Which files the Snakemake plugin sends, under what names, and how they come back."""

import hashlib
from base64 import b64encode
from pathlib import Path
from types import SimpleNamespace

import pytest

from batchyard.sdk.errors import BatchyardError
from snakemake_executor_plugin_batchyard import delivery, parcels
from snakemake_executor_plugin_batchyard.on_host import ROOT
from snakemake_executor_plugin_batchyard.places import Places

AWAY = f"{ROOT}/.snakemake/outside"


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Places(["/ref/genome.bwt", "/ref/my reads", "in.txt"], [], {"db": Path("/big/db")})


@pytest.mark.parametrize(
    "command",
    ["sed 's/../x/' in.txt", "awk '/ref/ {print}' 2> /dev/null", "cd ..; /usr/bin/env ls /ref/x"],
)
def test_what_only_looks_like_a_path_of_the_jobs_is_left_alone(places, command):
    assert places.in_command(command) == command


def test_a_command_gets_the_jobs_copies_of_files_from_elsewhere(places, tmp_path):
    typed = f"a --in=/ref/genome.bwt /ref/genome.bwt.fai /big/db/nr > {tmp_path}/out"

    assert places.in_command(typed) == (
        f"a --in={AWAY}/ref/genome.bwt {AWAY}/ref/genome.bwt.fai {ROOT}/db/nr > {ROOT}/out"
    )


@pytest.mark.parametrize("value", ["/ref", "/ref/", "/ref/genome", "/ref/my reads"])
def test_a_parameter_may_be_a_files_folder_or_stem(places, value):
    assert places.in_param(value) == AWAY + value


def test_only_files_of_the_workflows_own_are_sent_unasked(places, tmp_path):
    for name in ("fit.py", "model.py", "units.py", "passwords.py"):
        (tmp_path / name).write_text({"fit.py": "import model", "model.py": "units"}.get(name, ""))

    places.in_command(f"python3 fit.py {__file__} .")

    sent = parcels._with_neighbours(places.mentioned)
    assert {path.name for path in sent} == {"fit.py", "model.py", "units.py"}


def output(name, content, sha256=None):
    return {
        "kind": "output",
        "name": f"snakemake-results/{name}",
        "url": "",
        "size": len(content),
        "sha256": sha256 or hashlib.sha256(content).hexdigest(),
        "content": b64encode(content).decode(),
    }


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (output("plots/b", b"cut short", sha256="0" * 64), "checksum_mismatch"),
        (output("Snakefile", b"other"), "bad_name"),
        (output("plots/../Snakefile", b"other"), "bad_name"),
    ],
)
def test_outputs_arrive_all_or_not_at_all_and_only_where_the_rule_says(tmp_path, bad, code):
    products = {name: tmp_path / name for name in ("fit.txt", "plots")}
    parcel = SimpleNamespace(products=products, benchmarks={})
    result = SimpleNamespace(files=[output("fit.txt", b"0.9"), output("plots/a", b"a"), bad])

    with pytest.raises(BatchyardError) as caught:
        delivery.deliver(parcel, result, None, lambda size: None)

    assert caught.value.code == code
    assert list(tmp_path.iterdir()) == []

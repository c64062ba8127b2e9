import codecs

import pytest

from batchyard.blueprints import Blueprint
from scheduler.batches import submitting
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from scheduler.models import Batch, SiteSettings
from tests.environments.steps import with_env
from tests.factories import make_batch, sent

REQUIREMENTS = "numpy==2.1.3\nscipy>=1.14\n"
COMMIT = "git+https://example.org/lab/fit.git@" + "0123456789" * 4
EXPORTED = """\
name: fits
channels:
  - defaults
  - conda-forge
  - bioconda
dependencies:
  - python=3.10
  - bioconda::blast >=2.14,<3
  - zlib=1.3.1=hb9d3cd8_2
  - pip:
      - emcee==3.1.6  # not on conda-forge
variables:
  DEGREE: 3.10
prefix: C:\\Users\\ada\\miniconda3\\envs\\fits
"""


def blueprint(submitter, content, file="requirements.txt", **keys):
    content = content.encode() if isinstance(content, str) else content
    return with_env(submitter, content, file, **keys).environment.blueprint


def refusal(submitter, *args, **keys):
    with pytest.raises(Refusal) as caught:
        blueprint(submitter, *args, **keys)
    assert caught.value.field == "env"
    assert not Batch.objects.exists()
    return str(caught.value)


def test_a_file_however_it_was_saved_is_the_same_environment(submitter):
    windows = REQUIREMENTS.replace("\n", "\r\n")
    saved = [
        REQUIREMENTS.encode(),
        codecs.BOM_UTF8 + windows.encode(),
        codecs.BOM_UTF16_LE + windows.encode("utf-16le"),
        codecs.BOM_UTF16_BE + windows.encode("utf-16be"),
        REQUIREMENTS.replace("\n", "\r").encode(),
        "\ufeffnumpy==2.1.3\u200b\n\ufeffscipy\xa0>=1.14\n\x1a".encode(),
        "# Größe\n\n numpy == 2.1.3  # fixed\nscipy\\\n>=1.14".encode("windows-1252"),
    ]

    [environment] = {with_env(submitter, content, "deps.in").environment for content in saved}

    assert environment.blueprint == Blueprint(["numpy==2.1.3", "scipy>=1.14"])


def test_what_pip_reads_is_kept(submitter):
    text = f"""
        -i https://example.org/simple
        --extra-index-url=https://example.org/whl/cpu
        --trusted-host example.org
        dask[array]~=2024.1 ; python_version >= "3.10"
        fit @ {COMMIT}
        six==1.16.0 \\
            --hash=sha256:ab12 \\
            --hash=sha256:cd34
    """

    assert blueprint(submitter, text).requirements == [
        "--index-url https://example.org/simple",
        "--extra-index-url https://example.org/whl/cpu",
        'dask[array]~=2024.1; python_version >= "3.10"',
        f"fit @ {COMMIT}",
        "six==1.16.0 --hash=sha256:ab12 --hash=sha256:cd34",
    ]


def test_another_file_is_read_from_beside_the_one_that_names_it(submitter):
    files = [("deps/base.txt", b"numpy\n-r all.txt\n")]

    found = blueprint(submitter, "-r base.txt\nscipy\n", "deps/all.txt", files=files)

    assert found.requirements == ["numpy", "scipy"]


@pytest.mark.parametrize("name", ["environment.yml", "ENV.YAML", "environment.yml.txt"])
def test_an_export_from_conda_is_read(submitter, name):
    assert blueprint(submitter, EXPORTED.replace("\n", "\r\n").encode("utf-16"), name) == Blueprint(
        requirements=["emcee==3.1.6"],
        dependencies=["python=3.10", "bioconda::blast >=2.14,<3", "zlib=1.3.1=hb9d3cd8_2", "pip"],
        channels=["conda-forge", "bioconda"],
        variables={"DEGREE": "3.10"},
    )


def test_conda_forge_stands_behind_other_channels_unless_it_is_refused(submitter):
    for named, channels in {
        "bioconda": ["bioconda", "conda-forge"],
        "bioconda, nodefaults": ["bioconda"],
        "nodefaults": ["conda-forge"],
    }.items():
        text = f"channels: [{named}]\ndependencies: [blast]"
        assert blueprint(submitter, text).channels == channels


def test_the_preview_warns_of_defaults_and_needs_no_content(submitter):
    def preview(env):
        with Intake(submitter) as intake:
            return submitting.preview(intake, sent(intake, {"command": ["true"], "env": env}))

    assert any("“defaults”" in line for line in preview(("e.yml", EXPORTED.encode())).warnings)
    assert preview({"name": "e.yml", "sha256": "0" * 64, "size": 9}).missing == ["0" * 64]


def test_a_line_that_no_host_could_install_is_refused_by_name(submitter):
    local = ["-e .", ".", "../lib", "lib/fit", "fit-1.0.tar.gz", "C:\\fit", "-f wheels"]
    local += ["fit @ file:///croot/fit_1/work", "git+ssh://example.org/fit.git"]
    local += ["fit @ https://example.org/${TOKEN}/fit.whl"]
    unknown = ["pip install numpy", "@EXPLICIT", "-c pins.txt", "[project]"]
    causes = dict.fromkeys(local, "own computer's") | dict.fromkeys(unknown, "not understood")
    causes |= dict.fromkeys(["numpy=1.26=py311_0", "numpy = 2"], "written as for conda")
    causes["git+https://example.org/fit.git@main"] = "commit's full id"

    for line, cause in causes.items():
        said = refusal(submitter, f"numpy\n\n{line}\n")
        assert said.startswith(f"requirements.txt, line 3: “{line}”")
        assert cause in said


def test_a_password_is_refused_and_not_repeated(submitter):
    said = refusal(submitter, "-i https://ada:hunter2@example.org/simple\nnumpy")

    assert "“-i https://…@example.org/simple”" in said


def test_other_faults_name_their_cause(submitter):
    deep = "dependencies:\n" + "- " * 2000
    for name, content, cause in [
        ("r.txt", "# none yet\n", "“r.txt” lists no packages"),
        ("r.txt", "-r base.txt", "line 1: The file “base.txt” is not among the files"),
        ("r.txt", "a\n" * 2001, "too long"),
        ("r.txt", "#" * 1_000_001, "too long"),
        ("r.txt", b"PK\x03\x04\x00\xff", "not understood"),
        ("e.yml", "dependencies:\n  - a\n\t- b\n", "not valid YAML, near line 3"),
        ("e.yml", "dependencies: " + "[" * 5000, "too long"),
        ("e.yml", deep, "not valid YAML"),
        ("e.yml", "numpy\n", "no list of “dependencies”"),
        ("e.yml", "dependencies: [a]\nchanels: [b]", "e.yml: “chanels” is not understood"),
        ("e.yml", "dependencies:\n- pip:\n  - -e .", "“-e .” needs your own"),
        ("e.yml", "dependencies:\n- sel(linux): a", "“sel(linux)” is not understood"),
        ("e.yml", "dependencies: [a]\nchannels: ['file:///conda']", "“file:///conda” needs"),
    ]:
        assert cause in refusal(submitter, content, name)


def test_a_name_that_is_no_file_is_refused(submitter):
    with pytest.raises(Refusal, match="“DEBUG=1” is not among the files"):
        make_batch(submitter, env="DEBUG=1")


@pytest.mark.parametrize("image", [{"image": "python:3"}, {"vm": ("disk.img", b"disk")}])
def test_an_image_cannot_have_one(submitter, image):
    assert "An image brings its own software" in refusal(submitter, "numpy", **image)


def test_a_pool_without_network_takes_no_addresses(submitter):
    SiteSettings.load()
    SiteSettings.objects.update(changed_rules={"allow_network": False})

    assert "no network" in refusal(submitter, "-f https://example.org/\nnumpy")
    assert blueprint(submitter, "numpy")

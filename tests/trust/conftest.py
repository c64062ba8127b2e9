import pytest

from tests.factories import FakeHost, make_app, make_batch


@pytest.fixture
def submit(submitter, tmp_path):
    """Submit a batch of an app with these ``terms`` in its app.toml, and perhaps ``hooks``.

    Declared as a folder, ``out`` may be a file, or absent.
    """

    def submit(jobs=1, terms="quorum = 2", hooks="", outputs=("out/",), **keys):
        keys["outputs"] = list(outputs)
        toml = f'name = "sums"\ncommand = ["true"]\n{terms}'
        make_app(tmp_path / "sums", toml, **{"hooks": hooks} if hooks else {})
        return make_batch(submitter, app="sums", array=f"1-{jobs}", **keys)

    return submit


@pytest.fixture
def hosts(site):
    """Three hosts, each of another owner."""
    return [FakeHost(name) for name in "abc"]

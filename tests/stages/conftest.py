from contextlib import closing

import pytest

from tests.stages.conductor import Pipeline, peers

PRELUDE = """
from batchyard.agent.stages import spool
spool.MOST_BYTES = 1_000_000
"""


@pytest.fixture(scope="session")
def hosts(tmp_path_factory):
    """The first gives a source any time to end, and the second next to none."""
    preludes = [PRELUDE, f"{PRELUDE}programs.GRACE_SECONDS = 0.1"]
    with peers(tmp_path_factory.mktemp("hosts"), *preludes) as hosts:
        yield hosts


@pytest.fixture
def far(hosts):
    return hosts[1]


@pytest.fixture
def pipeline(hosts):
    with closing(Pipeline(hosts[0])) as pipeline:
        yield pipeline

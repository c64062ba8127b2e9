from contextlib import closing

import pytest

from tests.stages.conductor import Pipeline, peers

PRELUDE = """
from batchyard.agent.stages import programs, spool
spool.MOST_BYTES = 1_000_000
programs.GRACE_SECONDS = 1
"""


@pytest.fixture(scope="session")
def hosts(tmp_path_factory):
    stack, hosts = peers(tmp_path_factory.mktemp("hosts"), 2, PRELUDE)
    with stack:
        yield hosts
        assert [host.agent.poll() for host in hosts] == [None, None]
        assert not any("Traceback" in host.agent.said() for host in hosts)


@pytest.fixture
def far(hosts):
    return hosts[1]


@pytest.fixture
def pipeline(hosts):
    with closing(Pipeline(hosts[0])) as pipeline:
        yield pipeline

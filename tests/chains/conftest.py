import pytest

from tests.chains.peers import DATA, FakePeer, gather
from tests.factories import make_batch


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, array="1-30", files=[("db.fa", DATA)], reach="foreign")


@pytest.fixture
def line(batch):
    """Four hosts in a chain, in this order."""
    peers = [FakePeer(number) for number in range(1, 5)]
    gather(peers)
    return peers

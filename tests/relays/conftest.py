import pytest

from tests.factories import make_batch
from tests.relays.peers import DATA, FakePeer, gather


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, array="1-30", files=[("db.fa", DATA)], reach="foreign")


@pytest.fixture
def line(batch):
    """Four hosts in a relay, in this order."""
    peers = [FakePeer(number) for number in range(1, 5)]
    gather(peers)
    return peers

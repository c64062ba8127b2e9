from collections import Counter

import pytest

from batchyard import wire
from scheduler.batches import deleting
from tests.batches.helpers import counts, set_quota
from tests.factories import FakeHost, make_app, make_batch


@pytest.mark.parametrize(("pool", "jobs"), [("home", 3), ("campus", 2), ("foreign", 1)])
def test_a_host_gets_only_batches_that_reach_its_pool(submitter, pool, jobs):
    batches = [make_batch(submitter, reach=reach).pk for reach in ("foreign", "campus", "home")]

    assert [work.batch for work in FakeHost(pool=pool).take(5)] == batches[:jobs]


def test_own_commands_go_to_a_host_only_once_it_allows_them(tmp_path, submitter):
    make_app(tmp_path, 'name = "a"\ncommand = "a"')
    script, app = make_batch(submitter), make_batch(submitter, app="a")
    host = FakeHost(allow_scripts=False)

    before = host.take(5)
    host.machine.allow_scripts = True
    after = host.sync(ahead=5, machine=host.machine).work

    assert [work.batch for work in before + after] == [app.pk, script.pk]


@pytest.mark.parametrize(
    ("room", "jobs"),
    [
        ({"free_cpus": 7, "free_memory_bytes": 16 * 10**9}, 3),
        ({"free_cpus": 8, "free_memory_bytes": 7 * 10**9}, 2),
        ({"free_cpus": 2, "free_memory_bytes": 3 * 10**9, "ahead": 4}, 5),
        ({"free_cpus": 1, "free_memory_bytes": 16 * 10**9}, 0),
        ({"free_cpus": -8, "ahead": -1}, 0),
        ({"ahead": 10**9}, wire.MAX_ATTEMPTS),
    ],
)
def test_a_host_gets_what_fits_its_free_cpus_and_memory(submitter, host, room, jobs):
    make_batch(submitter, array="1-1000", cpus=2, memory="3GB")

    assert len(host.sync(**room).work) == jobs


def test_a_full_quota_keeps_results_and_skips_its_submitter_until_there_is_room(
    submitter, outsider, host
):
    spare = make_batch(submitter, files=[("a", b"x" * 60)], cpus=99)
    batch = make_batch(submitter, array="1-3")
    set_quota(submitter, 100)
    [first] = host.take()
    theirs = make_batch(outsider)

    filling = host.sync([host.report(first, {"out": b"x" * 50})], ahead=5)
    while_full = host.take(5)
    deleting.delete(spare)

    assert ([work.batch for work in filling.work], while_full) == ([theirs.pk], [])
    assert len(host.take(5)) == 2
    assert counts(batch) == {"succeeded": 1, "running": 2}


def test_small_inputs_ride_in_the_reply_up_to_its_limit(submitter, host):
    each = [(f"f{n}", b"%16000d" % n) for n in range(150)]
    make_batch(submitter, each=each, files=[("empty", b""), ("big", b"x" * wire.INLINE_BYTES)])

    sizes = Counter(map(len, host.sync(ahead=150).contents.values()))

    assert sizes == {0: 1, 16_000: wire.INLINE_TOTAL_BYTES // 16_000}

from concurrent.futures import ThreadPoolExecutor
from queue import Empty

import pytest
from kombu import Connection

from portal.serving.broker import Transport


@pytest.fixture
def connect(tmp_path):
    options = {"folder": tmp_path}
    return lambda: Connection(transport=Transport, transport_options=options).channel()


def drain(channel, queue):
    messages = []
    while True:
        try:
            messages.append(channel._get(queue))
        except Empty:
            return messages


def test_each_queue_gives_its_own_messages_in_order(connect):
    channel = connect()
    for number in range(6):
        channel._put("odd" if number % 2 else "even", {"number": number})

    assert [message["number"] for message in drain(channel, "odd")] == [1, 3, 5]
    assert (channel._size("even"), channel._purge("even"), channel._size("even")) == (3, 3, 0)


def test_racing_workers_get_each_message_once_and_whole(connect, tmp_path):
    def write_and_read(worker):
        channel, taken = connect(), []
        for number in range(100):
            channel._put("hooks", {"id": worker * 100 + number, "padding": "x" * 50_000})
            taken += [message["id"] for message in drain(channel, "hooks")]
        return taken

    with ThreadPoolExecutor(4) as pool:
        taken = [each for by_one in pool.map(write_and_read, range(4)) for each in by_one]

    assert sorted(taken) == list(range(400))
    assert list(tmp_path.iterdir()) == []


def test_message_emptied_by_a_power_cut_is_dropped(connect, tmp_path):
    (tmp_path / "0.hooks.msg").touch()
    connect()._put("hooks", {"whole": True})

    assert drain(connect(), "hooks") == [{"whole": True}]
